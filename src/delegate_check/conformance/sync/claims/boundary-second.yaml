format: 1
id: sync.boundary-second
level: must
owner: cursor
claim: A new issue in the cursor's own second is imported, whatever its id.
failure: Of issues filed together, some are never imported.
catches: The comparison with the cursor is strict.
advice: Multica shows whole seconds. Read the cursor's second again, and rely on the unique key.
steps:
  - variants:
      one page: []
      several pages: [sync.configure: {page_size: 3}]
  - sync.import-history
  - sync.split-second
  - sync.catch-up: {builds_on: [sync.pages-past-limit]}
