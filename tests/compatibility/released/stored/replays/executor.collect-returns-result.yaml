# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. ecebcc26054d
format: 1
id: executor.collect-returns-result
level: must
claim: Once the work is finished, collect gives what the worker delivered.
failure: The result is lost, and something else is stored as if it were the result.
owner: collect
advice: Return the worker's final answer in `text`.
catches: The task's own text returned.
subject: turns.py:subject
runtime: simulated
seed: 0
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
