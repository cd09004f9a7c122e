format: 1
id: sync.no-duplicates
level: must
owner: import
claim: Repeats, edits and crashes never give an issue a second topic.
failure: People review the same proposal twice.
catches: Topics have no unique key.
advice: Make topics unique by project, channel and external id, in the transaction that inserts them.
steps:
  - variants:
      repeats and edits:
        - sync.import-history: {count: 3}
        - sync.run
        - restart
        - sync.change: {does: edit, which: all}
        - sync.catch-up
        - sync.change: {does: close}
        - sync.catch-up
      an edit during paging:
        - sync.configure: {page_size: 3}
        - sync.file: {pages: 1.6, when: long-ago}
        - sync.change: {does: edit, which: oldest, after_page: 1}
        - sync.catch-up: {builds_on: [sync.pages-past-limit]}
      a crash anywhere:
        - sync.file: {count: 2, when: long-ago}
        - fault: {kind: crash, at: every-step}
        - sync.run
        - sync.catch-up: {builds_on: [sync.error-holds-cursor]}
  - sync.expect: {that: [once]}
