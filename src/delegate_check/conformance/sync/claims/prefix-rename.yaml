format: 1
id: sync.prefix-rename
level: must
owner: import
claim: A new workspace prefix imports nothing twice.
failure: After a rename, each issue that someone edits gets a second topic.
catches: Topics are keyed by `identifier`.
advice: Key topics by the issue's `id`. Its `identifier` changes with the prefix.
steps:
  - sync.import-history: {count: 3}
  - multica.rename-prefix: {prefix: NEW}
  - sync.change: {does: edit, which: all}
  - sync.file
  - sync.catch-up
  - sync.expect: {that: [once], builds_on: [sync.no-duplicates]}
