format: 1
id: sync.sweeper-rechecks
level: must
owner: lease
claim: Freeing expired leases spares one that was claimed since they were listed.
failure: A running sync loses its lease, and another starts beside it.
catches: There is no second check.
advice: Check the expiry again under the cursor's lock, or free leases with one conditional UPDATE.
steps:
  - host.start: {workers: [main, second]}
  - sync.import-history
  - host.abandon-sync
  - host.wait-out-lease
  - variants:
      undisturbed: [host.converge, sync.expect-lease-freed]
      before its first write:
        - host.pause-past-lease: {when: commit, worker: main, optional: true}
        - parallel: [host.converge: {outcome: any}, sync.take-over: {hold: true, witness: true}]
      anywhere:
        - host.pause-past-lease: {when: commit, at: every-step, worker: main, optional: true}
        - parallel: [host.converge: {outcome: any}, sync.take-over: {hold: true}]
  - sync.expect-successor-kept: {who: The sweeper}
