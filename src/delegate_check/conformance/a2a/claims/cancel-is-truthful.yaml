format: 1
id: a2a.cancel-is-truthful
level: must
owner: adapter
claim: A cancel that the server refuses is not passed off as done, and one that comes too late leaves the result.
failure: Work that was believed stopped goes on, or delivered work is recorded as cancelled.
catches: The cancel is remembered, whatever the server said.
advice: Raise a structured failure for every error but `TASK_NOT_CANCELABLE`, and report the state that the task has.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - variants:
      too late:
        - finish: {operation: a}
        - a2a.try-cancel: {operation: a}
        - collect: {operation: a}
      an error:
        - a2a.error: {when: write, times: always, optional: true}
        - a2a.try-cancel: {operation: a}
