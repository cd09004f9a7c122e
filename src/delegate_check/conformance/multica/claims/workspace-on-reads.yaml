format: 1
id: multica.workspace-on-reads
level: must
owner: transport
claim: No read is refused for a missing or invalid workspace.
failure: Every look-up fails.
catches: No workspace; `project_id` in its place.
advice: Send the workspace's UUID in the X-Workspace-ID header of every request.
needs: [multica]
steps:
  - dispatch: {operation: a, outcome: any}
  - multica.expect: {workspace_named: reads}
  - finish: {operation: a}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
  - multica.expect: {workspace_named: reads}
  - status: {operation: a, optional: true}
