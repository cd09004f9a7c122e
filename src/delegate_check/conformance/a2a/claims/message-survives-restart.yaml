format: 1
id: a2a.message-survives-restart
level: must
owner: dispatch, collect
claim: A message in place of a task is still collected after a restart.
failure: The answer is lost for good, since the server keeps nothing.
catches: The message kept in memory.
advice: Put the message into the handle, or store it before `dispatch` returns.
needs: [contract]
steps:
  - a2a.answer-at-once: {operation: a, by: message}
  - dispatch: {operation: a}
  - collect: {operation: a, blame: a2a.immediate-answer}
  - restart
  - collect: {operation: a}
