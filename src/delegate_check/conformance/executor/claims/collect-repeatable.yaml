format: 1
id: executor.collect-repeatable
level: must
owner: collect
claim: Collecting twice gives the same result.
failure: A host that crashes after collecting loses the result.
catches: A result consumed on reading.
advice: Leave the result where it is, and put nothing in it that depends on when it is read.
needs: [contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - wait: {seconds: 1}
  - collect: {operation: a, same: true}
