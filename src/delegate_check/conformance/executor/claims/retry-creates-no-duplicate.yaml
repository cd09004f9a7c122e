format: 1
id: executor.retry-creates-no-duplicate
level: must
owner: dispatch
claim: Dispatching an operation again, after a restart, gives the same work item, started once.
failure: The work is done twice.
catches: Remembering in memory only.
advice: Before creating, look on the backend for a marker that holds the operation id, and adopt what you find.
needs: [contract]
steps:
  - variants:
      plain:
        - dispatch: {operation: a}
        - restart: {}
        - dispatch: {operation: a}
        - expect: {operation: a, work_items: 1, handle_bound: true}
      in a crowd:
        - crowd: {}
        - dispatch: {operation: a}
        - crowd: {operation: a}
        - restart: {}
        - dispatch: {operation: a}
        - expect: {operation: a, work_items: 1, handle_bound: true}
      on the next day:
        - skip-unless: {need: simulated, what: a retry on the next day}
        - dispatch: {operation: a}
        - restart: {}
        - wait: {seconds: 61200}
        - dispatch: {operation: a}
        - expect: {operation: a, work_items: 1, handle_bound: true}
