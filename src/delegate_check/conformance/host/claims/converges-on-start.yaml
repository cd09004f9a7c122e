format: 1
id: host.converges-on-start
level: must
owner: worker
claim: A worker converges both delegations and syncs at start-up, then periodically.
failure: What a crash left behind waits for a whole period, or for ever if the service restarts more often than that.
catches: The first pass comes after one period.
advice: Run a pass first and sleep afterwards, and free the leases of cursors as well as those of records.
steps:
  - fault: {kind: crash, backend: multica}
  - host.dispatch: {operation: a, backend: multica, outcome: any}
  - host.abandon-sync: {}
  - host.wait-out-lease: {}
  - host.start-worker: {worker: background}
  - host.expect-converged: {by: start-up}
  - fault: {kind: crash, backend: multica, worker: main}
  - host.dispatch: {operation: b, backend: multica, outcome: any}
  - host.abandon-sync: {}
  - host.expect-converged: {by: later}
