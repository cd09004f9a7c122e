format: 1
id: executor.reads-do-not-write
level: must
owner: status, collect
claim: Status and collect change nothing remotely.
failure: Polling closes, edits or restarts other people's work.
catches: Collect closes the issue.
advice: Send only reads from `status` and `collect`.
needs: [contract]
steps:
  # An invariant watches every status and collect for a request that changed something.
  - dispatch: {operation: a}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
  - progress: {operation: a}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
  - finish: {operation: a}
  - status: {operation: a}
  - collect: {operation: a, outcome: ok}
