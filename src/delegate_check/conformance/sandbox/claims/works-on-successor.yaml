format: 1
id: sandbox.works-on-successor
level: should
owner: dispatch
claim: A plain round also works on `aiod`, the server that follows 1.x.
failure: Turns are interrupted or refused once the sandbox's image is upgraded.
catches: Leaving a command to run by way of `hard_timeout`.
advice: >-
  On `aiod`, `hard_timeout` and `no_change_timeout` interrupt the command, a second `exec` in a busy session is 400, and
  `view` shows only the last command. Detach the turn, and read its output from a file.
needs: [sandbox, server]
steps:
  - sandbox.use-successor: {}
  - dispatch: {operation: a}
  - sandbox.expect-running: {operation: a}
  - progress: {operation: a}
  - status: {operation: a}
  - collect: {operation: a, outcome: refused}
  - sandbox.expect-running: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
