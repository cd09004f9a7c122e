format: 1
id: executor.recovers-after-outage
level: must
owner: transport
claim: Within 15 minutes after an outage, or after any one fault at any request, the same instance works again.
failure: A short outage lasts until the next deployment.
catches: A breaker that never closes.
advice: Let a circuit breaker try again, and drop broken connections.
needs: [server, contract]
steps:
  - variants:
      an outage:
        - dispatch: {operation: a}
        - variants:
            connections reset:
              - fault: {kind: reset, times: always}
            503 from a proxy:
              - fault: {kind: proxy-error, status: 503, times: always}
        - dispatch: {operation: b, outcome: any, repeat: 6}
        - status: {operation: a, outcome: any, repeat: 6}
        - heal: {}
        - dispatch: {operation: c}
        - status: {operation: a, optional: true}
      in dispatch:
        - fault: {kind: every, at: every-step, optional: true}
        - dispatch: {operation: a, outcome: any}
        - converge: {exact: false}
      in status and collect:
        - dispatch: {operation: a}
        - progress: {operation: a}
        - fault: {kind: every, at: every-step, optional: true}
        - status: {operation: a, outcome: any}
        - collect: {operation: a, outcome: any}
        - finish: {operation: a, optional: true}
        - collect: {operation: a, outcome: any}
        - converge: {exact: false}
