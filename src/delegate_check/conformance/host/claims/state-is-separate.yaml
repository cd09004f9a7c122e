format: 1
id: host.state-is-separate
level: must
owner: store
claim: >-
  A record ends only by a collected result, and as its work ended. Remote status never changes `dispatch_state` or the
  review state of a topic.
failure: A record reads as finished with no result, failed work as a success, or a remote party approves its own proposal.
catches: A remote `done` is copied in.
advice: >-
  Write the remote status to a column of its own. Keep the `error_code` of a result, and leave a record open when
  `collect` raises.
steps:
  - variants:
      immediate:
        - host.dispatch: {operation: a, backend: immediate}
        - host.sync: {optional: true, outcome: any}
        - variants:
            done: [host.remote: {operation: a, does: finish}]
            in progress: [host.remote: {operation: a, does: progress}]
            failed: [host.remote: {operation: a, does: fail}]
            cancelled: [host.remote: {operation: a, does: cancel}]
        - host.wait-out-lease
        - host.read: {operation: a}
        - host.converge: {optional: true}
        - host.expect-separate: {operation: a}
      queued, failed:
        - host.dispatch: {operation: a, backend: queued, optional: true}
        - host.remote: {operation: a, does: fail, optional: true}
  - host.collect: {operation: a, outcome: any, optional: true}
  - host.settle: {collect: true, optional: true}
