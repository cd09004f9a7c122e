format: 1
id: multica.prefix-rename
level: must
owner: dispatch
claim: A handle outlives a change of the workspace prefix.
failure: All work in flight looks deleted.
catches: >-
  `identifier` as the reference.
advice: Store the issue's `id`, a UUID, as `external_ref`. An `identifier` such as ACME-1 changes with the prefix.
needs: [multica, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - multica.rename-prefix: {prefix: CORP}
  - status: {operation: a}
  - collect: {operation: a, outcome: ok}
