format: 1
id: a2a.errors-inside-200
level: must
owner: adapter
claim: A JSON-RPC error, which comes with the status 200 or as an event, is a structured failure and no answer.
failure: A failed look-up makes a duplicate, or a failed read an empty success.
catches: Only the HTTP status is checked.
advice: Look for `error` in each reply and each event before you read `result`. Only -32001 means that the task is gone.
steps:
  - variants:
      before the server acts:
        - a2a.error: {at: every-step}
      after it has made the task:
        - a2a.error: {when: create, after: true}
  - dispatch: {operation: a, outcome: structured}
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1}
  - progress: {operation: a, optional: true}
  - status: {operation: a, outcome: structured}
  - collect: {operation: a, outcome: structured}
  - finish: {operation: a}
  - collect: {operation: a, outcome: structured}
  - collect: {operation: a, optional: true}
