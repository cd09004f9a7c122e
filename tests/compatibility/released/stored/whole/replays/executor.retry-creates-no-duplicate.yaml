# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. bd601da2b259
format: 1
id: executor.retry-creates-no-duplicate
level: must
claim: Dispatching an operation again, after a restart, gives the same work item.
failure: The work is done twice.
owner: dispatch
advice: Before creating, look on the backend for a marker that holds the operation id, and adopt what you find.
catches: Remembering in memory only.
subject: adapter.py:subject
runtime: simulated
seed: 0
steps:
  - dispatch: {operation: a}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1, handle_bound: true}
