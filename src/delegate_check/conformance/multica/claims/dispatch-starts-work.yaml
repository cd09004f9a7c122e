format: 1
id: multica.dispatch-starts-work
level: must
owner: dispatch
claim: The issue is assigned, so that an agent starts.
failure: The issue sits in `todo` for ever.
catches: No assignee.
advice: >-
  Nothing polls for unassigned issues. Put `assignee_type: agent` and the agent's UUID as `assignee_id` into the
  create.
needs: [multica]
steps:
  - dispatch: {operation: a}
  - multica.expect: {started: a}
