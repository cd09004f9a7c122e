format: 1
id: host.worker-outlives-errors
level: should
owner: worker
claim: The periodic worker goes on after a pass in which a write or a request failed.
failure: After one bad moment nothing is retried until the next deployment, and the service still looks healthy.
catches: An exception ends the worker's loop.
advice: Catch and log what a pass raises, inside the loop.
steps:
  - fault: {kind: crash, backend: multica}
  - host.dispatch: {operation: a, backend: multica, outcome: any}
  - host.abandon-sync: {}
  - host.wait-out-lease: {}
  - variants:
      a write: [fault: {kind: database-error, at: every-step, worker: background, optional: true}]
      an outage: [fault: {kind: refuse, times: 3, worker: background}]
  - host.start-worker: {worker: background}
  - host.expect-converged: {by: later}
