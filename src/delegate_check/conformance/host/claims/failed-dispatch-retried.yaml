format: 1
id: host.failed-dispatch-retried
level: must
owner: worker
claim: >-
  A failed dispatch stays `pending` with a code. After any fault at any request, after lost access, and beside a record
  that always fails, a record converges and is collected.
failure: A short outage, or one bad record, loses a task or its result for good.
catches: The record is marked `failed`.
advice: When a call fails, store the error code, free the lease and leave the record open. Then go on to the next record.
steps:
  - variants:
      an outage:
        - variants:
            server error: [fault: {kind: reject, status: 500, times: always}]
            no connection: [fault: {kind: refuse, times: always}]
        - host.dispatch: {operation: a, backend: immediate, outcome: any}
        - host.expect: {operation: a, state: pending, has_error_code: true}
        - host.wait-out-lease: {}
        - host.converge: {outcome: any}
        - host.expect: {operation: a, state: pending, has_error_code: true}
        - host.settle: {}
        - host.expect: {operation: a, work_items: 1}
      neighbours that always fail:
        - host.dispatch: {operation: a, backend: immediate}
        - host.doom: {operation: a}
        - host.doom: {operation: b}
        - host.dispatch: {operation: b, outcome: any}
        - fault: {kind: refuse}
        - host.dispatch: {operation: c, outcome: any}
        - host.doom: {operation: d}
        - host.dispatch: {operation: d, outcome: any}
        - host.settle: {collect: true, optional: true}
      dispatch:
        - fault: {kind: every, at: every-step}
        - host.dispatch: {operation: a, backend: immediate, outcome: any}
        - host.settle: {}
        - host.expect: {operation: a, work_items: 1}
      collect:
        - host.dispatch: {operation: a, backend: immediate}
        - host.remote: {operation: a}
        - fault: {kind: every, at: every-step, optional: true}
        - host.collect: {operation: a, outcome: any, optional: true}
        - host.settle: {collect: true, optional: true}
      converge:
        - host.dispatch: {operation: a, backend: immediate}
        - fault: {kind: refuse}
        - host.dispatch: {operation: b, backend: immediate, outcome: any}
        - host.wait-out-lease: {}
        - fault: {kind: every, at: every-step, optional: true}
        - host.converge: {outcome: any}
        - host.settle: {}
      lost access: [host.play-case: {group: outages}]
