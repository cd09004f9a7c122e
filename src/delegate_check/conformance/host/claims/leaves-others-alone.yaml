format: 1
id: host.leaves-others-alone
level: must
owner: service
claim: The service neither changes nor deletes an issue that a person filed.
failure: People lose their issues, or find them closed or edited.
catches: The worker deletes what looks like a duplicate of its work.
advice: Write only to the work item that a record's handle names. People quote markers, so a marker proves nothing.
steps:
  - host.add-issue
  - host.dispatch: {operation: a, backend: channel}
  - host.crowd: {operation: a}
  - variants:
      delivered: [host.remote: {operation: a}]
      failed: [host.remote: {operation: a, does: fail}]
      a retry:
        - fault: {kind: lose-response, when: create}
        - host.dispatch: {operation: b, backend: channel, outcome: any}
  - host.wait-out-lease
  - host.converge: {optional: true, outcome: any}
  - host.read: {operation: a, optional: true, outcome: any}
  - host.collect: {operation: a, optional: true, outcome: any}
  - host.repeat-dispatch: {operation: a}
  - host.wait-out-lease
  - host.converge: {optional: true, outcome: any}
