format: 1
id: host.stale-owner-fenced
level: must
owner: lease
claim: A worker paused past its lease cannot overwrite its successor.
failure: A collected record goes back to `dispatched`, or an old result replaces a newer one.
catches: A write does not check the owner.
advice: Compare the owner token in the transaction that writes, and write the result file under that lock.
steps:
  - host.start: {workers: [main, second]}
  - variants:
      after the create:
        - host.pause-past-lease: {when: create, after: true, worker: main}
        - parallel:
            - host.dispatch: {operation: a, backend: immediate, outcome: any}
            - host.take-over: {operation: a, witness: true}
      dispatch:
        - host.pause-past-lease: {at: every-step, worker: main}
        - parallel:
            - host.dispatch: {operation: a, backend: immediate, outcome: any}
            - host.take-over: {operation: a}
      collect:
        - host.dispatch: {operation: a, backend: immediate}
        - host.remote: {operation: a}
        - host.pause-past-lease: {at: every-step, worker: main}
        - parallel:
            - host.collect: {operation: a, outcome: any}
            - host.take-over: {operation: a}
      a read:
        - host.dispatch: {operation: a, backend: immediate}
        - host.pause-past-lease: {at: every-step, worker: main, optional: true}
        - parallel:
            - host.read: {operation: a, outcome: any, optional: true}
            - host.take-over: {operation: a}
      a pass of the worker:
        - host.dispatch: {operation: a, backend: immediate}
        - host.remote: {operation: a}
        - host.crash-at-request
        - host.collect: {operation: a, outcome: any}
        - host.wait-out-lease
        - host.pause-past-lease: {at: every-step, worker: main, optional: true}
        - parallel:
            - host.converge: {outcome: any}
            - host.take-over: {operation: a}
      the successor is still collecting:
        - host.dispatch: {operation: a, backend: immediate}
        - host.remote: {operation: a}
        - host.pause-past-lease: {backend: immediate, after: true, worker: main}
        - parallel:
            - host.collect: {operation: a, outcome: any}
            - host.take-lease: {operation: a}
  - host.expect-unchanged: {after: the paused worker resumed}
