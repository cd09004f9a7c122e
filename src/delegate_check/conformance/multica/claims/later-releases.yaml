format: 1
id: multica.later-releases
level: must
owner: transport
claim: Unknown fields, and a search reply without `total`, do no harm.
failure: An upgrade of Multica stops all delegation.
catches: Strict parsing.
advice: Ignore fields that you do not know, and page a search until a page comes back short.
needs: [multica, contract]
steps:
  - multica.upgrade: {}
  - dispatch: {operation: a}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {work_items: 1}
  - finish: {operation: a}
  - status: {operation: a, optional: true}
  - collect: {operation: a, outcome: ok, optional: true}
