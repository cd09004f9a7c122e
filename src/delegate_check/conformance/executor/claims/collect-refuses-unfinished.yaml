format: 1
id: executor.collect-refuses-unfinished
level: must
owner: collect
claim: Before the work is finished, collect is a structured failure.
failure: The host stores a non-result, and never collects the real one.
catches: A progress note returned.
advice: Until the worker has delivered, raise an exception with an `error_code` such as `delegation_not_ready`.
steps:
  - dispatch: {operation: a}
  - collect: {operation: a, outcome: refused}
  - progress: {operation: a}
  - collect: {operation: a, outcome: refused}
  - finish: {operation: a}
  - collect: {operation: a}
