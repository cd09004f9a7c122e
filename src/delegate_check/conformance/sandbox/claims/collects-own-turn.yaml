format: 1
id: sandbox.collects-own-turn
level: must
owner: collect
claim: After a later turn, status and collect still give the delegated one.
failure: The answer to someone's later question is stored as the delegation's result.
catches: The session's latest turn.
advice: Look the turn up by the handle's `turn_id`, and keep each turn's output apart.
needs: [sandbox, follow_up, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - status: {operation: a}
  - sandbox.follow-up: {operation: later, of: a}
  - status: {operation: a}
  - sandbox.expect-same-status: {operation: a}
  - collect: {operation: a, same: true}
  - sandbox.answer: {operation: later}
  - restart: {}
  - status: {operation: a}
  - sandbox.expect-same-status: {operation: a}
  - collect: {operation: a, same: true}
