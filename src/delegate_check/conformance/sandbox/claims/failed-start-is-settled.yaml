format: 1
id: sandbox.failed-start-is-settled
level: must
owner: dispatch
claim: A turn whose start met an error is started again or reported as failed, within half an hour.
failure: The host waits for ever for a turn that nothing is running.
catches: A turn that is marked `running` before its request, and stays so after an error.
advice: When the request that starts a turn fails, raise from `dispatch`, queue the turn again, or mark it as failed.
needs: [sandbox, simulated, server, contract]
steps:
  - variants:
      connection reset:
        - fault: {kind: reset, when: create}
      HTTP 503:
        - fault: {kind: reject, status: 503, when: create}
  - dispatch: {operation: a, outcome: any}
  - collect: {operation: a, outcome: sound}
  - sandbox.expect-settled: {operation: a}
