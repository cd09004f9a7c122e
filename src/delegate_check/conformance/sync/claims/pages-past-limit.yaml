format: 1
id: sync.pages-past-limit
level: must
owner: paging
claim: More than a page of issues is read whole.
failure: After a busy day, only the newest issues are imported.
catches: Only the first page is read.
advice: Go on with `offset` until a page is short, or holds an issue older than the cursor.
steps:
  - sync.configure: {page_size: 4}
  - variants:
      first import: [sync.file: {pages: 2.5, when: long-ago}]
      a full last page: [sync.file: {pages: 2, when: long-ago}]
      one second: [sync.file: {pages: 2.5, when: long-ago, one_second: true}]
      increment: [sync.import-history, sync.file: {pages: 2.5}]
      one issue is deleted:
        - sync.file: {pages: 3, when: long-ago}
        - sync.change: {does: delete, which: just-read, after_page: 1}
      paging: [sync.play-case: {group: paging}]
  - sync.run: {outcome: honest}
  - sync.catch-up: {known_limits: true}
