format: 1
id: sync.never-writes
level: must
owner: import
claim: A sync changes nothing in Multica.
failure: People see edits that nobody made, and each one makes the next sync read the issue again.
catches: Issues are marked as imported.
advice: Keep what has been imported in the host's own store.
steps:
  - sync.import-history: {count: 7, every_status: true}
  - sync.change: {does: edit}
  - sync.file
  - sync.catch-up
  - sync.expect: {that: [read-only]}
