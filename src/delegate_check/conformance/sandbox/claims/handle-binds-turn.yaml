format: 1
id: sandbox.handle-binds-turn
level: must
owner: dispatch
claim: If the session can be continued, the handle has `session_id` and `turn_id`.
failure: Once the session goes on, nothing says which turn was the delegated one.
catches: A handle with the session only.
advice: Give each turn an id of its own, and put both ids into the handle.
needs: [sandbox, contract]
steps:
  - dispatch: {operation: a}
  - sandbox.expect-turn-handle: {operation: a}
