format: 1
id: one_call.notices-the-end
level: should
levels: {cli: must}
owner: call
claim: Within two minutes after the work has failed, or its agent has died, the call ends.
failure: The caller waits for work that is over.
catches: Waiting only for success.
advice: End the wait on every final state, and when the agent's process exits or closes its output.
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - variants:
      failed: [fail: {operation: a}]
      cancelled: [fail: {operation: a, how: cancelled}]
      gone without a word: [delete: {operation: a}]
  - collect: {operation: a, outcome: failed}
