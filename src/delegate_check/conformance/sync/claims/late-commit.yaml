format: 1
id: sync.late-commit
level: should
owner: cursor
claim: A write that becomes visible a few seconds late is imported.
failure: An issue from a slow transaction lands behind the cursor, and is never imported.
catches: There is no overlap window.
advice: Multica stamps a write when its transaction starts. Read some seconds behind the cursor again.
steps:
  - sync.import-history
  - sync.commit-late
  - sync.run
  - wait: {seconds: 3}
  - sync.catch-up
