format: 1
id: host.status-is-refreshed
level: should
owner: worker
claim: The worker keeps the `remote_status` of an open record up to date.
failure: Finished work looks as if it had not started, so nobody collects it.
catches: The status is stored only at dispatch.
advice: In each pass, ask the executor for the status of every `dispatched` record, and store it.
steps:
  - host.dispatch: {operation: a, backend: immediate}
  - host.expect-status-follows: {operation: a}
