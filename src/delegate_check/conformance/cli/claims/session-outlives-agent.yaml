format: 1
id: cli.session-outlives-agent
level: must
owner: call
claim: If the agent has exited since the last turn, a call with that `session` resumes the conversation or gives no answer.
failure: The call waits on a dead agent, or a new conversation answers as if it knew the earlier turns.
catches: A new agent gets a new thread.
advice: Start the agent again, and load or resume the conversation by its id. If that fails, raise.
needs: [cli, one_call, function]
steps:
  - one_call.require: {ability: session}
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - cli.kill-agents: {}
  - one_call.follow-up: {operation: later, of: a, may_fail: true}
  - finish: {operation: later}
  - collect: {operation: later}
