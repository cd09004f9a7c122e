# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. 01361c1bdae5
format: 1
id: multica.retry-after-close
level: must
claim: A retry finds its issue after it was done or cancelled.
failure: A second issue, so the work is done twice.
owner: dispatch
advice: Multica's search hides closed issues unless include_closed=true, in lower case.
needs: [multica]
catches: No `include_closed`.
subject: adapter.py:subject
runtime: simulated
seed: 0
steps:
  - fault: {kind: lose-response, when: create}
  - dispatch: {operation: a, outcome: any}
  - multica.update: {operation: a, status: done}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1, handle_bound: true}
