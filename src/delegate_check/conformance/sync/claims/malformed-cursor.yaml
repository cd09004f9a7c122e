format: 1
id: sync.malformed-cursor
level: must
owner: cursor
claim: An unreadable cursor is kept, is recorded as an error, and sends nothing.
failure: A damaged cursor is replaced, and nobody learns what it was or what was skipped.
catches: It is read as empty.
advice: Parse the cursor before the first request. If that fails, store the error and release the lease.
steps:
  - sync.import-history
  - sync.file
  - variants:
      plain text: [sync.expect-cursor-refused: {value: not a cursor}]
      cut short: [sync.expect-cursor-refused: {value: '{"id": "a", "updated_at": "20'}]
      not an object: [sync.expect-cursor-refused: {value: '["a"]'}]
      no time: [sync.expect-cursor-refused: {value: '{"id": "a"}'}]
      an unreadable time: [sync.expect-cursor-refused: {value: '{"id": "a", "updated_at": "last Tuesday"}'}]
