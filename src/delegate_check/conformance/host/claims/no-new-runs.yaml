format: 1
id: host.no-new-runs
level: must
owner: service
claim: A result refers to the initiating run and creates none.
failure: Runs that no person started show up in histories, quotas and bills.
catches: Each delegation gets a run of its own.
advice: Keep `initiator_run_id` on the record, and attach the result there.
steps:
  - host.expect-runs: {}
  - host.dispatch: {operation: a}
  - host.remote: {operation: a}
  - host.collect: {operation: a}
  - host.expect-runs: {}
