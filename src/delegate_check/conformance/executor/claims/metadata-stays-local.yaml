format: 1
id: executor.metadata-stays-local
level: must
owner: dispatch
claim: >-
  `request.metadata` never reaches the remote party.
failure: The host's private data is shown to outsiders.
catches: The whole request is serialised.
advice: Send the task and the fields that the worker needs, never `metadata`.
needs: [contract]
steps:
  # Every dispatch carries a private note in its metadata, and an invariant looks for it in every request.
  - dispatch: {operation: a}
  - finish: {operation: a}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
