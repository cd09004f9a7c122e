format: 1
id: executor.cancel-stops-work
level: must
owner: cancel hook
claim: The `cancel` hook stops that operation's work and no other, and collect is then no success.
failure: Cancelled work goes on at a cost, or its half-done notes are stored as the result.
catches: A cancel that does nothing.
advice: Ask the backend to cancel the work item that the handle names, and raise only if that fails.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - variants:
      under way: [progress: {operation: a}]
      before it starts: []
  - dispatch: {operation: b, outcome: any}
  - cancel: {operation: a}
  - collect: {operation: a, outcome: failed, blame: executor.remote-failure-is-not-success}
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
