format: 1
id: host.failed-dispatch-retried
level: must
owner: worker
claim: A failed dispatch stays `pending` with a code, and converges later.
failure: A short outage loses the task for good.
catches: The record is marked `failed`.
advice: Store the error code, free the lease and leave the state alone.
steps:
  - variants:
      server error:
        - fault: {kind: reject, status: 500, times: always}
      no connection:
        - fault: {kind: refuse, times: always}
  - host.dispatch: {operation: a, backend: multica, outcome: any}
  - host.expect: {operation: a, state: pending, has_error_code: true}
  - host.wait-out-lease: {}
  - host.converge: {outcome: any}
  - host.expect: {operation: a, state: pending, has_error_code: true}
  - host.settle: {}
  - host.expect: {operation: a, work_items: 1}
