format: 1
id: one_call.session-continues
level: must
levels: {a2a: should}
owner: call
claim: A call with the same `session` continues that conversation and no other, and returns the new answer alone.
failure: The agent knows nothing of the first turn, or the old answer is stored as the new one.
catches: The thread's id is not kept.
advice: Keep the conversation's id in `session`, and resume by it. What is replayed on loading is not the new answer.
needs: [function]
steps:
  - one_call.require: {ability: session}
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - variants:
      at once:
        - one_call.follow-up: {operation: later, of: a}
      after another conversation:
        - dispatch: {operation: b}
        - one_call.expect-apart: {operation: b, other: a}
        - finish: {operation: b}
        - collect: {operation: b}
        - one_call.follow-up: {operation: later, of: a}
        - progress: {operation: later}
  - finish: {operation: later}
  - collect: {operation: later}
