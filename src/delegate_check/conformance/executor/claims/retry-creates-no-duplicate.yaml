format: 1
id: executor.retry-creates-no-duplicate
level: must
levels: {sandbox: should, model: should}
owner: dispatch
claim: Dispatching an operation again, after a restart, gives the same work item.
failure: The work is done twice.
catches: Remembering in memory only.
advice: Before creating, look on the backend for a marker that holds the operation id, and adopt what you find.
steps:
  - dispatch: {operation: a}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1, handle_bound: true}
