format: 1
id: executor.missing-remote
level: must
owner: status, collect
claim: For a vanished item, status gives None, fails or says so, collect fails, and neither creates anything.
failure: Deleted work is recorded as done, or comes back to life.
catches: An empty success.
advice: When the work item is gone, return None from `status`, and raise a structured failure from `collect`.
steps:
  - dispatch: {operation: a}
  - delete: {operation: a}
  - status: {operation: a, outcome: absent}
  - collect: {operation: a, outcome: failed}
  - expect: {work_items: 0}
  - dispatch: {operation: b}
  - finish: {operation: b}
  - status: {operation: b}
  - collect: {operation: b, outcome: ok}
