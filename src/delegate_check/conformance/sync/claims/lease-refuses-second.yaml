format: 1
id: sync.lease-refuses-second
level: must
owner: lease
claim: A held lease refuses another sync.
failure: Two syncs read the same pages, and the slower one moves the cursor back.
catches: There is no lease.
advice: Check and take the lease in one transaction, under the cursor's lock, before the first request.
steps:
  - host.start: {workers: [main, second]}
  - sync.import-history
  - sync.file
  - variants:
      another process: [sync.expect-second-refused: {worker: second}]
      the same process: [sync.expect-second-refused: {worker: main}]
      together:
        - fault: {kind: pause, seconds: 0.1, when: commit, at: every-step, after: false, worker: main, optional: true}
        - sync.race
  - sync.catch-up: {worker: second}
