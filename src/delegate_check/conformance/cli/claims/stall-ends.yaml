format: 1
id: cli.stall-ends
level: must
owner: transport
claim: >-
  The call ends within its deadline if the agent falls silent at any message, or exits while a process that it started
  holds its output open.
failure: The caller waits for ever.
catches: A time limit on the start alone.
advice: Put one time limit around all of the call, the wait for the exit and the clean-up included.
needs: [cli, one_call]
steps:
  - variants:
      silence: [fault: {kind: stall, when: message, at: every-step}]
      a grandchild holds the pipe: [fault: {kind: held-pipe}]
  - dispatch: {operation: a, outcome: sound}
  - progress: {operation: a, optional: true}
  - finish: {operation: a, optional: true}
  - collect: {operation: a, outcome: sound, within_deadline: true, blame: executor.calls-end}
