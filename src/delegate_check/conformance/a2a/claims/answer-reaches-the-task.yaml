format: 1
id: a2a.answer-reaches-the-task
level: must
owner: adapter
claim: A follow-up to a task that waits for input goes to that task, whose result is then collected.
failure: The answer starts new work, and the task waits for ever.
catches: A follow-up without `taskId`.
advice: While the task is interrupted, send the answer with its `taskId` and `contextId`.
needs: [contract]
steps:
  - variants:
      input required:
        - story: {operation: a, name: asks a question}
      authorization required:
        - story: {operation: a, name: waits for authorization}
  - a2a.answer: {operation: a}
  - collect: {operation: a, outcome: refused, blame: executor.collect-refuses-unfinished}
  - finish: {operation: a}
  - collect: {operation: a}
