format: 1
id: sync.delete-during-paging
level: should
owner: paging
claim: A deletion between two pages loses no other issue.
failure: The rows move up, and the one that crosses the page boundary is never imported.
catches: Paging is by plain offsets.
advice: >-
  Page by time, with `date_field=updated_at`, `date_start` and `date_end`, which is exclusive. Or let pages overlap, and
  check that they join.
steps:
  - sync.configure: {page_size: 4}
  - variants:
      over days: [sync.file: {pages: 3, when: long-ago}]
      one second: [sync.file: {pages: 3, when: long-ago, one_second: true}]
  - variants:
      one issue: [sync.change: {does: delete, which: just-read, after_page: 1}]
      a whole page: [sync.change: {does: delete, which: page-just-read, after_page: 1}]
  - sync.catch-up: {builds_on: [sync.pages-past-limit]}
