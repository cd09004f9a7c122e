format: 1
id: executor.shape
level: must
owner: adapter
claim: >-
  `key` and the boolean capabilities `multi_turn` and `remote_artifacts` are there, stable, and need no request.
failure: The host cannot register the executor, or offers what it cannot do.
catches: A capability left out.
advice: Give the executor a `key`, and return both capabilities as booleans from a plain method.
needs: [contract]
steps:
  - expect-shape: {}
