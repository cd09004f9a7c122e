format: 1
id: executor.handle-binds-operation
level: must
owner: dispatch
claim: Dispatch makes one work item, and the handle names the operation, the executor and that item.
failure: The host waits for work that does not exist.
catches: A handle invented without dispatching.
advice: >-
  Make or queue one work item. The handle has the request's `operation_id`, the executor's `key` and, if the item exists
  by then, its reference.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1, handle_bound: true}
