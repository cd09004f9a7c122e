format: 1
id: a2a.purged-task
level: should
owner: collect
claim: A task that the server has purged gives another `error_code` than unfinished work or a passing error.
failure: The host polls a forgotten task for ever.
catches: >-
  `TASK_NOT_FOUND` reported as not ready.
advice: Give the error -32001, or the reason `TASK_NOT_FOUND`, an `error_code` of its own.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - variants:
      unfinished: []
      a passing error:
        - a2a.error: {optional: true}
  - collect: {operation: a, outcome: refused, blame: executor.collect-refuses-unfinished}
  - heal
  - delete: {operation: a}
  - collect: {operation: a, outcome: failed, new_code: true, blame: executor.missing-remote}
