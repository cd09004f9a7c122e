format: 1
id: host.crash-converges
level: must
owner: worker
claim: >-
  After a crash or a failed database write at any step of dispatch, collect or converge, or an orderly stop, every record
  settles, with its result, no lease left, and its work started once.
failure: A record is stuck for ever, or its work is done twice.
catches: An abandoned record stays `collecting`.
advice: >-
  Let the worker re-dispatch `pending` and return an expired `collecting` to `dispatched`. Write the result's file
  before the commit that says `reclaimed`. Start queued work only after its handle is stored.
steps:
  - variants:
      dispatch:
        - variants:
            crash: [fault: {kind: crash, at: every-step}]
            database-error: [fault: {kind: database-error, at: every-step, optional: true}]
        - host.dispatch: {operation: a, outcome: any}
        - host.settle: {collect: true}
      collect:
        - host.dispatch: {operation: a}
        - host.remote: {operation: a}
        - variants:
            crash: [fault: {kind: crash, at: every-step}]
            database-error: [fault: {kind: database-error, at: every-step, optional: true}]
        - host.collect: {operation: a, outcome: any}
        - host.settle: {collect: true}
        - host.expect-file: {operation: a}
      converge:
        - fault: {kind: refuse, times: always}
        - host.dispatch: {operation: a, outcome: any}
        - heal
        - host.wait-out-lease
        - variants:
            crash: [fault: {kind: crash, at: every-step, optional: true}]
            database-error: [fault: {kind: database-error, at: every-step, optional: true}]
        - host.converge: {outcome: any}
        - host.settle: {collect: true}
      queued dispatch:
        - fault: {kind: crash, at: every-step, optional: true}
        - host.dispatch: {operation: a, backend: queued, optional: true, outcome: any}
        - host.settle: {collect: true}
      stops: [host.play-case: {group: stops}]
