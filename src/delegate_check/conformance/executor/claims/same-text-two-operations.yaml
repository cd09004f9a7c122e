format: 1
id: executor.same-text-two-operations
level: must
owner: dispatch
claim: Two operations with the same task get two work items.
failure: The second operation fails for ever, or is handed the first one's result.
catches: A 409 adopted unchecked, or raised.
advice: Tell operations apart by their id, never by their text.
steps:
  - dispatch: {operation: a, task: Run the nightly dependency audit.}
  - dispatch: {operation: b, task: Run the nightly dependency audit.}
  - expect: {work_items: 2}
