format: 1
id: host.worker-outlives-errors
level: must
owner: worker
claim: The periodic worker goes on after a pass in which a write or a request failed.
failure: After one bad moment nothing is retried until the next deployment, and the service still looks healthy.
catches: An exception ends the worker's loop.
advice: Catch and log what a pass raises, inside the loop.
steps:
  # The faults come after its start-up, at which a service may fail and be restarted.
  - host.start-worker: {worker: background}
  - wait: {seconds: 10}
  - host.crash-at-request
  - host.dispatch: {operation: a, backend: immediate, outcome: any}
  - host.abandon-sync: {}
  - variants:
      a write: [fault: {kind: database-error, at: every-step, worker: background, optional: true}]
      an outage: [fault: {kind: refuse, times: 3, worker: background}]
  - host.expect-converged: {by: later}
