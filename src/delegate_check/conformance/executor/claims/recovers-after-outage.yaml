format: 1
id: executor.recovers-after-outage
level: must
owner: transport
claim: Within 15 minutes after faults stop, the same instance works again.
failure: A short outage lasts until the next deployment.
catches: A breaker that never closes.
advice: Let a circuit breaker try again, and drop broken connections.
steps:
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
  - status: {operation: a}
