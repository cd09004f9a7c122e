format: 1
id: host.single-writer
level: must
owner: lease
claim: Work is started once. Two workers never dispatch one record at once.
failure: Both look, both find nothing and both create, so the work is done twice.
catches: A retry takes no lease.
advice: >-
  Dispatch only a `pending` record. Take the lease under the lock of its row, on a retry too, and read its state again
  there. Renew it while a call runs, or end the call before it expires.
steps:
  - host.start: {workers: [main, second]}
  - variants:
      work under way:
        - host.dispatch: {operation: a, backend: immediate}
        - host.read: {operation: a, optional: true}
        - host.repeat-dispatch: {operation: a, worker: second}
        - host.wait-out-lease
        - host.converge: {worker: second}
        - host.dispatch: {operation: b, backend: queued, optional: true}
        - host.remote: {operation: b, does: progress, optional: true}
        - host.wait-out-lease
        - host.converge: {worker: second}
        - host.settle: {collect: true, optional: true}
      a short pause:
        # So that the first worker resumes while the second is still at it, and neither finds the other's work.
        - fault: {kind: delay, when: create, seconds: 1, worker: main, optional: true}
        - fault: {kind: delay, when: create, seconds: 2, worker: second, optional: true}
        - variants:
            first attempt:
              - fault: {kind: pause, at: every-step, seconds: 2, worker: main}
              - parallel:
                  - host.dispatch: {operation: a, backend: immediate, outcome: any}
                  - [wait: {seconds: 1}, host.converge: {worker: second, outcome: any}]
            retry:
              - host.crash-at-request
              - host.dispatch: {operation: a, backend: immediate, outcome: any}
              - host.wait-out-lease: {}
              - fault: {kind: pause, at: every-step, seconds: 2, worker: main}
              - parallel:
                  - host.converge: {outcome: any}
                  - [wait: {seconds: 1}, host.converge: {worker: second, outcome: any}]
        - host.expect: {operation: a, creators: 1}
      a call that outlasts its lease:
        # On loopback the lease is shorter than any client's timeout.
        - skip-unless: {need: simulated, what: a call that outlasts its lease}
        - variants:
            first attempt:
              - host.delay-past-lease: {when: create, worker: main}
              - parallel:
                  - host.dispatch: {operation: a, backend: immediate, outcome: any}
                  - [host.wait-out-lease, host.converge: {worker: second, outcome: any}]
            retry:
              - fault: {kind: refuse}
              - host.dispatch: {operation: a, backend: immediate, outcome: any}
              - host.wait-out-lease
              - host.delay-past-lease: {when: create, worker: main, optional: true}
              - parallel:
                  - host.converge: {outcome: any}
                  - [host.wait-out-lease, host.converge: {worker: second, outcome: any}]
        - host.wait-out-lease
        - host.wait-out-lease
