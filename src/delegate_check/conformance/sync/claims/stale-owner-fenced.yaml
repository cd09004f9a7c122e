format: 1
id: sync.stale-owner-fenced
level: must
owner: lease
claim: An owner whose lease has expired neither overwrites the cursor nor clears the new owner.
failure: The cursor goes back, or a third sync starts beside the second.
catches: A sync does not check its lease when it finishes.
advice: >-
  Compare the owner token and the expiry in the transaction that writes the cursor, and the token in the one that
  releases it. Keep the token that the sync made, since one that it reads back may be its successor's.
steps:
  - host.start: {workers: [main, second]}
  - sync.import-history
  - sync.file
  - variants:
      the successor has finished:
        - host.pause-past-lease: {backend: multica, after: true, worker: main}
        - parallel: [sync.run, sync.take-over: {finish: true, witness: true}]
      the successor is running:
        - host.pause-past-lease: {backend: multica, after: true, worker: main}
        - parallel: [sync.run, sync.take-over: {hold: true, witness: true}]
      anywhere:
        - host.pause-past-lease: {at: every-step, worker: main}
        - parallel: [sync.run, sync.take-over: {finish: true, hold: true}]
      nobody takes over: [sync.expect-expiry-fences]
  - sync.expect-successor-kept
