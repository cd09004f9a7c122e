format: 1
id: sync.ignored-updated-after
level: must
owner: paging
claim: Increments are complete and bounded, although Multica ignores `updated_after`.
failure: Every sync reads the whole board, until the board outgrows the page cap.
catches: The filter is trusted.
advice: Stop at the first issue older than the cursor, or send `date_field=updated_at` with `date_start` and `date_end`.
steps:
  - sync.configure: {page_size: 4}
  - sync.import-history: {pages: 5, count: 12}
  - sync.expect-increment
