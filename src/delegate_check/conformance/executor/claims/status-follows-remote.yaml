format: 1
id: executor.status-follows-remote
level: must
owner: status
claim: Status reflects the remote as it changes.
failure: Finished work looks unfinished for ever.
catches: A cached status.
advice: Give unfinished, delivered and failed work a word each, and keep it up to date with the backend.
needs: [contract]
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
