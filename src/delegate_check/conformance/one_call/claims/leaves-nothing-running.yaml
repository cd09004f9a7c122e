format: 1
id: one_call.leaves-nothing-running
level: should
levels: {cli: must}
owner: call
claim: When the call gives up at its time limit, the work stops. However it ends, no child of its is left at work.
failure: An agent goes on changing files, at a cost, after its caller has moved on.
catches: A timeout that only stops waiting.
advice: >-
  Stop the work in a `finally`. Start a child with `start_new_session=True` and signal its whole group, since SIGKILL to
  npm's `codex` alone ends only its wrapper.
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - one_call.last: {operation: a, how: silent}
  - finish: {operation: a}
  - collect: {operation: a}
