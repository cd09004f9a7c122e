# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. 71262a0206ef
format: 1
id: host.unknown-executor
level: must
claim: An unregistered key gives `executor_unavailable`, and nothing runs.
failure: A mistyped key sends the task to a party that nobody chose.
owner: registry
advice: Look the key up before anything is stored, and have no default.
catches: It falls back to another executor.
subject: service.py:subject
runtime: simulated
seed: 0
steps:
  - host.dispatch: {operation: a}
  - host.dispatch: {error_code: executor_unavailable, operation: b, executor_key: no-such-executor}
  - host.wait-out-lease: {}
  - host.converge: {optional: true}
  - host.expect-idle: {operation: b}
