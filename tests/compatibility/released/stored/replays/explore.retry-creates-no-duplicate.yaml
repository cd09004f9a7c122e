# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. 2ce65e45d381
format: 1
id: explore.retry-creates-no-duplicate
level: must
claim: Dispatching an operation again, after a restart, gives the same work item.
failure: The work is done twice.
subject: adapter.py:subject
runtime: simulated
seed: 368896419
steps:
  - dispatch: {operation: a, outcome: sound}
  - dispatch: {operation: a, outcome: sound}
