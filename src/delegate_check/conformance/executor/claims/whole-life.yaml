format: 1
id: executor.whole-life
level: must
owner: adapter
claim: In any state, after any call, stop or crash, and however long it takes, work is given up only at a declared limit.
failure: Slow but healthy work is reported as failed while it goes on, or an ending changes afterwards.
catches: Whatever has not ended after five minutes has failed.
needs: [backend, contract]
steps:
  - life: {}
