format: 1
id: cli.cancel-finds-the-turn
level: must
owner: call
claim: A cancel stops the turn of codex's app-server also while a sub-agent works, and before `turn/start` has replied.
failure: Cancelled work goes on changing files, at a cost.
catches: The interrupt names the turn that started last.
advice: Interrupt with the ids that `thread/start` and `turn/start` gave. If the reply is still due, wait for it.
needs: [cli, one_call]
steps:
  - one_call.require: {ability: cancel}
  - variants:
      a sub-agent works:
        - dispatch: {operation: a}
        - cli.sub-agent: {operation: a}
      before the reply:
        - cli.late-replies: {}
        - dispatch: {operation: a}
        - cli.require: {operation: a, protocol: app-server}
  - one_call.cancel: {operation: a}
