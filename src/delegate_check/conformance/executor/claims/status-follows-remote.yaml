format: 1
id: executor.status-follows-remote
level: must
owner: status
claim: Status reflects the remote as it changes.
failure: Finished work looks unfinished for ever.
catches: A cached status.
advice: Read the status afresh on each call, and return the backend's own word.
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - status: {operation: a, outcome: current}
  - variants:
      finished:
        - finish: {operation: a}
      cancelled:
        - fail: {operation: a, how: cancelled}
  - status: {operation: a, outcome: current, changed: true}
