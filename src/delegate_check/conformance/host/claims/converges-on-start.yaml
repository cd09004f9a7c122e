format: 1
id: host.converges-on-start
level: must
owner: worker
claim: A worker converges both delegations and syncs at start-up, then periodically.
failure: What a crash left behind waits for a whole period, or for ever if the service restarts more often than that.
catches: The first pass comes after one period.
advice: In a loop, run a pass first and sleep afterwards, and free the leases of cursors as well as those of records.
steps:
  - variants:
      periodically:
        - host.start-worker: {worker: background}
        - wait: {seconds: 10}
        - host.crash-at-request
        - host.dispatch: {operation: a, backend: immediate, outcome: any}
        - host.abandon-sync
        - host.expect-converged: {by: later}
      at start-up:
        - host.crash-at-request
        - host.dispatch: {operation: a, backend: immediate, outcome: any}
        - host.abandon-sync
        - host.wait-out-lease
        - host.start-worker: {worker: background}
        - host.expect-converged: {by: start-up}
