format: 1
id: host.single-writer
level: must
owner: lease
claim: Two workers never dispatch one record at once.
failure: Both look, both find nothing and both create, so the work is done twice.
catches: A retry takes no lease.
advice: Take the lease under the lock of the row, on a retry too, and read its state again there.
steps:
  - host.start: {workers: [main, second]}
  # So that the first worker resumes while the second is still at it.
  - fault: {kind: delay, when: create, seconds: 2, worker: second, optional: true}
  - variants:
      first attempt:
        - fault: {kind: pause, at: every-step, seconds: 2, worker: main}
        - parallel:
            - host.dispatch: {operation: a, backend: multica, outcome: any}
            - [wait: {seconds: 1}, host.converge: {worker: second, outcome: any}]
      retry:
        - fault: {kind: crash, backend: multica}
        - host.dispatch: {operation: a, backend: multica, outcome: any}
        - host.wait-out-lease: {}
        - fault: {kind: pause, at: every-step, seconds: 2, worker: main}
        - parallel:
            - host.converge: {outcome: any}
            - [wait: {seconds: 1}, host.converge: {worker: second, outcome: any}]
  - host.expect: {operation: a, creators: 1}
