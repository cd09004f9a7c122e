format: 1
id: cli.refusal-is-obeyed
level: must
owner: approval
claim: What needs permission does not run if the person refuses it, or if nobody can be asked.
failure: The agent does what the person forbade.
catches: An error in `approve` counts as a yes.
advice: Allow a call only if `approve` returned true. Refuse it if `approve` raises.
needs: [cli, one_call, function]
steps:
  - variants:
      refused: [cli.person: {who: refuses}]
      nobody can be asked: [cli.person: {who: is-away}]
  - dispatch: {operation: a}
  - variants:
      a command: [cli.risky-command: {operation: a}]
      a file: [cli.risky-command: {operation: a, by: write}]
      an MCP tool: [cli.risky-command: {operation: a, by: mcp}]
      an unknown request: [cli.unknown-requests: {operation: a}]
  - cli.expect-approvals: {operation: a}
