format: 1
id: sandbox.spares-other-sessions
level: must
owner: status
claim: Running and polling a turn closes no session of another client.
failure: Other users of the sandbox lose their shells, and the jobs in them.
catches: A new session for each command, never closed.
advice: >-
  Each `/v1/shell/exec` without an `id` opens one of ten sessions. Create one and reuse it, or DELETE each when its
  command has ended.
needs: [sandbox, server]
steps:
  - sandbox.open-sessions: {count: 1}
  - dispatch: {operation: a}
  - progress: {operation: a}
  - status: {operation: a, repeat: 12}
  - finish: {operation: a}
  - collect: {operation: a}
  - sandbox.expect-sessions-kept: {}
