format: 1
id: a2a.follow-up-keeps-context
level: should
owner: follow_up hook
claim: A follow-up to a finished task, or to a message, continues its context and collects the new answer.
failure: The agent answers the follow-up without knowing what came before.
catches: No `contextId` on later messages.
advice: Keep the task's `contextId` in the handle, and send it with every later message. Return a handle for the reply.
needs: [contract]
steps:
  - variants:
      after a task: [dispatch: {operation: a}, finish: {operation: a}]
      after a message: [a2a.answer-at-once: {operation: a, by: message}, dispatch: {operation: a}]
  - collect: {operation: a}
  - follow-up: {operation: a}
  - a2a.expect-one-context
