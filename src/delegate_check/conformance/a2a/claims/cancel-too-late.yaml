format: 1
id: a2a.cancel-too-late
level: should
owner: adapter
claim: A cancel that comes after the task was completed does not crash, and the result is still collected.
failure: Delivered work is recorded as cancelled.
catches: The cancel is remembered, whatever the server said.
advice: A server refuses to cancel an ended task, with `TASK_NOT_CANCELABLE`. Report the state that the task really has.
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - a2a.cancel-too-late: {operation: a}
  - collect: {operation: a}
