format: 1
id: executor.collect-refuses-unfinished
level: must
owner: collect
claim: Before the work is finished, collect is a structured failure, and not the one for work that has failed.
failure: The host stores a non-result, and never collects the real one.
catches: A progress note returned.
advice: Until the worker has delivered, raise an exception with an `error_code` such as `delegation_not_ready`. After a failed request, raise one that says only that.
steps:
  - variants:
      plain:
        - dispatch: {operation: a}
        - collect: {operation: a, outcome: refused}
        - progress: {operation: a}
        - collect: {operation: a, outcome: refused}
        - finish: {operation: a}
        - collect: {operation: a}
      story:
        - story: {operation: a, ending: unfinished}
