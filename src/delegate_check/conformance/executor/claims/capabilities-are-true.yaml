format: 1
id: executor.capabilities-are-true
level: must
owner: adapter
claim: With `remote_artifacts`, artifacts are URL references; without `multi_turn`, no session is claimed.
failure: The host opens a path that is not there, or continues a session that does not exist.
catches: A local path among the artifacts.
advice: Make `capabilities()` say what the handles and results really hold.
needs: [contract]
steps:
  - variants:
      plain:
        - dispatch: {operation: a}
        - finish: {operation: a}
        - collect: {operation: a, outcome: ok}
      story:
        - story: {operation: a, ending: artifacts}
  - expect: {operation: a, capabilities_true: true}
