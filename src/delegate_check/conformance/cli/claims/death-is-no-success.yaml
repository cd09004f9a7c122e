format: 1
id: cli.death-is-no-success
level: must
owner: transport
claim: Wherever the agent's process dies, even in mid-line, only its whole answer is a success, and the next task works.
failure: A progress note or half an answer is stored as the result.
catches: The last message is the answer, however the process ended.
advice: Demand the message that closes the turn. The end of the output alone says nothing about how the turn went.
needs: [cli]
steps:
  - variants:
      killed: [fault: {kind: kill, at: every-step}]
      killed in mid-line: [fault: {kind: cut-line, at: every-step}]
  - dispatch: {operation: a, outcome: any}
  - progress: {operation: a, optional: true}
  - finish: {operation: a, optional: true}
  - collect: {operation: a, outcome: sound}
  - heal: {}
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
