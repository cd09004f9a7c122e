format: 1
id: cli.approval-is-obeyed
level: must
owner: approval
claim: The person is shown the real command each time, and what they allow runs.
failure: A person allows one thing and another runs, or one yes counts for good, or a yes is taken for a no.
catches: The option that allows for the whole session.
advice: Choose the agent's option by its kind, and not by its id or its place.
needs: [cli, one_call, function]
steps:
  - cli.person: {who: allows}
  - dispatch: {operation: a}
  - variants:
      a command, twice:
        - cli.risky-command: {operation: a}
        - cli.risky-command: {operation: a}
      a file: [cli.risky-command: {operation: a, by: write}]
      an MCP tool: [cli.risky-command: {operation: a, by: mcp}]
  - cli.expect-approvals: {operation: a}
  - collect: {operation: a}
