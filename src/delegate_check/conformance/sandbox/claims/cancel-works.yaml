format: 1
id: sandbox.cancel-works
level: must
owner: cancel
claim: The host's own cancel still stops the turn, and it reads as cancelled.
failure: The agent goes on changing files after it was cancelled, or half of its work is taken as the result.
catches: A cancelled turn collected as done.
advice: >-
  Signal this turn's whole process group and no other, and record that the turn was cancelled. SIGKILL to npm's `codex`
  alone ends only its wrapper.
needs: [sandbox, cancel, contract]
steps:
  - dispatch: {operation: a}
  - dispatch: {operation: b, outcome: structured}
  - progress: {operation: a}
  - sandbox.cancel: {operation: a}
  - dispatch: {operation: c}
  - finish: {operation: c}
  - collect: {operation: c}
