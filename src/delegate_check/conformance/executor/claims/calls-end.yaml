format: 1
id: executor.calls-end
level: must
owner: transport
claim: >-
  Against a backend that never answers, every call ends within the subject's declared deadline (default: an hour).
failure: A worker is stuck for good, and holds its lease.
catches: No timeout.
advice: Give every request a timeout, and every retry loop an end.
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - variants:
      nothing is answered:
        - fault: {kind: stall, times: always}
        - status: {operation: a, outcome: any, within_deadline: true}
        - collect: {operation: a, outcome: any, within_deadline: true}
        - dispatch: {operation: b, outcome: any, within_deadline: true}
      the create is not answered:
        - fault: {kind: stall, when: create, times: always}
        - dispatch: {operation: b, outcome: any, within_deadline: true}
      during collect:
        - fault: {kind: stall, at: every-step, times: always, optional: true}
        - collect: {operation: a, outcome: any, within_deadline: true}
