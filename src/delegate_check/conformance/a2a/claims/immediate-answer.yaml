format: 1
id: a2a.immediate-answer
level: must
owner: dispatch, collect
claim: An answer that comes with the reply to the send, as a message or as a completed task, is collected.
failure: Every quick agent fails, or its answer is lost.
catches: Every reply taken for a task.
advice: >-
  A send gives `task` or `message`. That task may already hold the result, with no update to follow. After a message there
  is nothing to fetch, so keep it yourself.
steps:
  - variants:
      a message in place of a task:
        - a2a.answer-at-once: {operation: a, by: message}
      a completed task:
        - a2a.answer-at-once: {operation: a, by: task}
  - dispatch: {operation: a}
  - status: {operation: a, outcome: current}
  - collect: {operation: a}
  - collect: {operation: a, same: true}
