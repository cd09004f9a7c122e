format: 1
id: cli.lost-session-is-noticed
level: should
owner: call
claim: If the agent no longer has the conversation, a call with that `session` gives no answer, or retells the earlier turns.
failure: A new conversation answers, and the caller takes it for one that knows the earlier turns.
catches: A failed resume falls back to a new thread without a word.
advice: Raise if the conversation cannot be loaded, or send its earlier turns along with the task.
needs: [cli, one_call, function]
steps:
  - one_call.require: {ability: session}
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - cli.kill-agents: {erase: true}
  - one_call.follow-up: {operation: later, of: a, may_fail: true}
  - finish: {operation: later}
  - collect: {operation: later}
