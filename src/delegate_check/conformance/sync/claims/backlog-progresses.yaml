format: 1
id: sync.backlog-progresses
level: should
owner: paging
claim: A backlog beyond the page cap is imported over several syncs.
failure: After a bulk edit, or on a large board, the cursor never moves again.
catches: The same pages are read for ever.
advice: Store how far the walk has come, beside the cursor, and let the next sync go on from there.
steps:
  - sync.configure: {page_size: 3, page_cap: 3}
  - variants:
      first import: [sync.file: {pages: beyond-cap, when: long-ago}]
      increment: [sync.import-history, sync.file: {pages: beyond-cap}]
      one second: [sync.import-history, sync.file: {pages: beyond-cap, one_second: true}]
  - sync.catch-up: {backlog: progress, builds_on: [sync.pages-past-limit, sync.page-cap-holds-cursor]}
  - sync.file
  - sync.catch-up: {backlog: progress}
