format: 1
id: sync.limit-above-cap
level: must
owner: paging
claim: A configured page size over 100 loses nothing.
failure: Raising a setting silently drops all but the newest 100 issues.
catches: A short page is taken as the end.
advice: Multica cuts a page to 100 without saying so. Ask for at most 100.
steps:
  - sync.configure: {page_size: 150}
  - sync.file: {pages: 1.05, when: long-ago}
  - sync.catch-up: {builds_on: [sync.pages-past-limit]}
