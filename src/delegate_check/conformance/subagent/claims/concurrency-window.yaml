format: 1
id: subagent.concurrency-window
level: must
owner: runtime
claim: Single and batch delegation share one window of the declared size.
failure: More children run at once than the model's rate limit or the budget allows.
catches: A window each.
advice: Keep one semaphore for each depth of the root run, and hold it for a child's whole life.
needs: [promise:concurrency-window]
steps:
  - variants:
      parallel calls:
        - subagent.check-window: {through: calls}
      one batch:
        - subagent.check-window: {through: batch}
      both at once:
        - subagent.check-window: {through: both}
