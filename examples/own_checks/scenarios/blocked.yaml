format: 1
id: acme.blocked-has-its-code
claim: Blocked work has an error code of its own.
steps:
  - dispatch: {operation: a}
  - acme.block: {operation: a}
  - collect: {operation: a, outcome: any}
  - acme.failed-with: {error_code: multica_work_blocked}
