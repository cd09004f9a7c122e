format: 1
id: sandbox.missing-turn
level: must
owner: collect
claim: An unknown turn gives None from status, and a structured failure from collect.
failure: Another turn's result is returned for a turn that never ran.
catches: Falling back to a neighbouring turn.
advice: When the session has no turn with that id, do not take its first or latest one.
needs: [sandbox, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - sandbox.invent-turn: {operation: unknown, like: a}
  - status: {operation: unknown, outcome: absent}
  - collect: {operation: unknown, outcome: refused}
  - status: {operation: a}
