format: 1
id: executor.follow-up-continues
level: must
owner: follow_up hook
claim: The `follow_up` hook tells the worker once, and its handle collects the new answer and not the old one.
failure: The answer to the first task is stored as the answer to the second.
catches: A follow-up that is never sent.
advice: Send the text into the same session, and return a handle that names the new turn.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - follow-up: {operation: a}
