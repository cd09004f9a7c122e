format: 1
id: multica.workspace-on-create
level: must
owner: transport
claim: The create is not refused for a missing or invalid workspace.
failure: No issue is ever made.
catches: The workspace only in the body.
advice: >-
  Send the workspace's UUID in the X-Workspace-ID header of every request. Multica never reads it from the body.
needs: [multica]
steps:
  - dispatch: {operation: a, outcome: any}
  - multica.expect: {workspace_named: writes}
  - finish: {operation: a}
