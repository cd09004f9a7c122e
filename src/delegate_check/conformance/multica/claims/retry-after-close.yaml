format: 1
id: multica.retry-after-close
level: must
owner: dispatch
claim: A retry finds its issue after it was done or cancelled.
failure: A second issue, so the work is done twice.
catches: No `include_closed`.
advice: Multica's search hides closed issues unless include_closed=true, in lower case.
needs: [multica, contract]
steps:
  - variants:
      reply lost:
        - fault: {kind: lose-response, when: create}
      # An adapter can recover from a lost reply within the call and store the id. After a crash it has to look.
      crash:
        - fault: {kind: crash, when: create, after: true}
  - dispatch: {operation: a, outcome: any}
  - variants:
      done:
        - multica.update: {operation: a, status: done}
      cancelled:
        - multica.update: {operation: a, status: cancelled}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1, handle_bound: true}
