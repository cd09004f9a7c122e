format: 1
id: host.one-view
level: must
owner: service
claim: Delegations to every executor go through one entry, and read back in one shape with all that the executor gave.
failure: A result is lost or cut short, or every caller needs a branch for each executor.
catches: One executor's records come back in a second shape.
advice: Store the executor's result whole, and build the view from the stored record alone, whichever executor it names.
steps:
  - host.dispatch: {operation: a}
  - variants:
      plain:
        - host.remote: {operation: a}
        - host.collect: {operation: a}
        - host.read: {operation: a}
      each executor:
        - host.remote: {operation: a}
        - host.collect: {operation: a}
        - host.expect-one-view: {}
        - host.dispatch: {operation: b, backend: queued}
        - host.dispatch: {operation: c, backend: immediate}
        - host.remote: {operation: b}
        - host.remote: {operation: c}
        - host.collect: {operation: c}
        - host.collect: {operation: b}
        - host.expect-one-view: {}
      a long result:
        - host.remote: {operation: a, does: finish-long}
        - host.collect: {operation: a}
      a file:
        - host.remote: {operation: a, does: finish-with-file}
        - host.collect: {operation: a}
        - host.expect-artifacts-kept: {operation: a}
