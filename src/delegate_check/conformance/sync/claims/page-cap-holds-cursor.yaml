format: 1
id: sync.page-cap-holds-cursor
level: must
owner: cursor
claim: At the page cap nothing unread falls behind the cursor, and the sync says that it is incomplete.
failure: The older part of a backlog is lost for good.
catches: The cursor advances anyway.
advice: At the cap, leave the cursor where it was and return an error.
steps:
  - sync.configure: {page_size: 3, page_cap: 3}
  - variants:
      first import: [sync.file: {pages: beyond-cap, when: long-ago}]
      increment: [sync.import-history, sync.file: {pages: beyond-cap}]
      one second: [sync.import-history, sync.file: {pages: beyond-cap, one_second: true}]
  - sync.run: {outcome: honest, builds_on: [sync.pages-past-limit]}
  - sync.catch-up: {backlog: hold, builds_on: [sync.pages-past-limit]}
  - sync.file
  - sync.catch-up: {backlog: hold, builds_on: [sync.pages-past-limit]}
