format: 1
id: sync.survives-reordering
level: must
owner: paging
claim: Nothing is missed when people reorder the board.
failure: A new issue that is not near the top is never imported.
catches: Pages come in the default order.
advice: Send `sort=updated_at&direction=desc`. The default order is a position that people change.
steps:
  - sync.configure: {page_size: 4}
  - sync.import-history: {pages: 2}
  - sync.file: {count: 2}
  - variants:
      a new card is dragged down: [sync.change: {does: bury}]
      all cards move: [sync.change: {does: shuffle}]
      cards move during paging: [sync.change: {does: shuffle, after_page: 1}]
  - sync.catch-up: {builds_on: [sync.pages-past-limit]}
