format: 1
id: host.failure-keeps-reason
level: should
owner: collect
claim: The reason that the executor gives for failed work is stored, or else raised to the caller.
failure: People see that a delegation failed, and cannot find out why.
catches: Only the state of a failed result is stored.
advice: Store a result that has an `error_code` whole, as any other.
steps:
  - variants:
      immediate: [host.dispatch: {operation: a, backend: immediate, optional: true}]
      queued: [host.dispatch: {operation: a, backend: queued, optional: true}]
  - host.expect-reason: {operation: a}
