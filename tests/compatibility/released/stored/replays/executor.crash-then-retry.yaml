# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. d37b99eb8d86
format: 1
id: executor.crash-then-retry
level: must
claim: A crash at any step of dispatch, then a retry, leaves exactly one work item, started just as an undisturbed 
  dispatch starts it.
failure: A duplicate, or a work item that nobody ever starts.
owner: dispatch
advice: Put the marker and whatever starts the work into the create itself, or finish those steps when you adopt.
catches: The marker is added by a second request.
subject: adapter.py:subject
runtime: simulated
seed: 0
steps:
  - fault: {kind: crash, at: 2, after: true}
  - dispatch: {operation: a, outcome: any}
  - heal: {}
  - dispatch: {operation: a}
  - dispatch: {operation: b}
  - expect: {operation: a, work_items: 1, handle_bound: true, started_like: b}
