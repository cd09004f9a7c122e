format: 1
id: executor.crash-then-retry
level: must
owner: dispatch
claim: >-
  A crash at any step of dispatch, then a retry, leaves exactly one work item, started just as an undisturbed dispatch
  starts it.
failure: A duplicate, or a work item that nobody ever starts.
catches: The marker is added by a second request.
advice: Put the marker and whatever starts the work into the create itself, or finish those steps when you adopt.
needs: [contract]
steps:
  - variants:
      plain:
        - fault: {kind: crash, at: every-step}
        - dispatch: {operation: a, outcome: any}
        - heal: {}
        - dispatch: {operation: a}
        - dispatch: {operation: b}
        - expect: {operation: a, work_items: 1, started_like: b, handle_bound: true}
      in a crowd:
        - fault: {kind: crash, when: create, after: true, optional: true}
        - dispatch: {operation: a, outcome: any}
        - heal: {}
        - crowd: {operation: a}
        - dispatch: {operation: a}
