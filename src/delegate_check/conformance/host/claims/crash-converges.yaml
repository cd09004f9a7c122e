format: 1
id: host.crash-converges
level: must
owner: worker
claim: >-
  After a crash at any step of dispatch or collect, every record settles, with no lease left and, on Multica, one work
  item.
failure: A record is stuck for ever, or its work is done twice.
catches: An abandoned record stays `collecting`.
advice: Let the worker re-dispatch `pending` and return an expired `collecting` to `dispatched`.
steps:
  - variants:
      dispatch:
        - fault: {kind: crash, at: every-step}
        - host.dispatch: {operation: a, outcome: any}
        - host.settle: {collect: true}
      collect:
        - host.dispatch: {operation: a}
        - host.remote: {operation: a}
        - fault: {kind: crash, at: every-step}
        - host.collect: {operation: a, outcome: any}
        - host.settle: {collect: true}
        - host.expect-file: {operation: a}
      sandbox dispatch:
        - fault: {kind: crash, at: every-step, optional: true}
        - host.dispatch: {operation: a, backend: sandbox, optional: true, outcome: any}
        - host.settle: {collect: true}
