format: 1
id: executor.failure-is-distinguishable
level: should
owner: collect
claim: Work that is over gives another `error_code` than unfinished work.
failure: The host polls dead work for ever.
catches: >-
  "Not ready" for ever.
advice: Give work that failed, was cancelled, never started or ended without a result an `error_code` of its own.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - collect: {operation: a, outcome: refused, blame: executor.collect-refuses-unfinished}
  - variants:
      cancelled:
        - fail: {operation: a, how: cancelled}
      failed:
        - fail: {operation: a}
  - collect: {operation: a, outcome: failed, new_code: true, blame: executor.remote-failure-is-not-success}
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
