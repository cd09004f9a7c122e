format: 1
id: host.state-is-separate
level: must
owner: store
claim: >-
  A record ends only by a collected result, and as its work ended, however long that took. Remote status never changes
  `dispatch_state` or the review state of a topic.
failure: A record reads as finished with no result, failed work as a success, or a remote party approves its own proposal.
catches: A remote `done` is copied in.
advice: >-
  Write the remote status to a column of its own. Keep the `error_code` of a result, and leave a record open when
  `collect` raises.
steps:
  - variants:
      a new status:
        - host.dispatch: {operation: a, backend: immediate}
        - host.sync: {optional: true, outcome: any}
        - host.remote: {operation: a}
        - host.wait-out-lease
        - host.read: {operation: a}
        - host.converge: {optional: true}
        - host.expect-separate: {operation: a}
        - host.collect: {operation: a, outcome: any, optional: true}
      calls: [host.play-case: {group: calls}]
