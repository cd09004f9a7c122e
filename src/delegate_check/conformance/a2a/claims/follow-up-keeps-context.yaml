format: 1
id: a2a.follow-up-keeps-context
level: should
owner: follow_up hook
claim: A follow-up to a finished task continues its context.
failure: The agent answers the follow-up without knowing what came before.
catches: No `contextId` on later messages.
advice: Keep the task's `contextId` in the handle, and send it with every later message.
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - follow-up: {operation: a}
  - a2a.expect-one-context
