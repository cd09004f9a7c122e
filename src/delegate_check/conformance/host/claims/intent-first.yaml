format: 1
id: host.intent-first
level: must
owner: dispatch
claim: The `pending` record is durable before the first request.
failure: A crash leaves remote work that no record knows of.
catches: The record is stored after the executor has answered.
advice: Commit the record, and only then call the executor. A flush is not a commit.
steps:
  - host.crash-at-request
  - host.dispatch: {operation: a, backend: immediate, outcome: any}
  - host.expect: {operation: a, state: pending}
