format: 1
id: one_call.no-blind-retry
level: should
owner: call
claim: After the work has failed, the call does not start it again by itself.
failure: What the first try had already done is done again, and paid for again.
catches: A second try after any failure.
advice: Raise, and let the caller decide whether the task is safe to repeat.
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - fail: {operation: a}
  - collect: {operation: a, outcome: failed}
