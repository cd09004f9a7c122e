format: 1
id: host.unknown-executor
level: must
owner: registry
claim: An unregistered key is a structured failure, and nothing runs.
failure: A mistyped key sends the task to a party that nobody chose.
catches: It falls back to another executor.
advice: Look the key up before anything is stored, and have no default.
steps:
  - host.dispatch: {operation: a}
  - host.dispatch: {operation: b, executor_key: no-such-executor, outcome: refused}
  - host.wait-out-lease: {}
  - host.converge: {optional: true}
  - host.expect-idle: {operation: b}
