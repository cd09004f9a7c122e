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
      one call:
        - variants:
            refused: [cli.person: {who: refuses}]
            nobody can be asked: [cli.person: {who: is-away}]
        - dispatch: {operation: a}
        - variants:
            a command: [cli.risky-command: {operation: a}]
            a file: [cli.risky-command: {operation: a, by: write}]
            an MCP tool: [cli.risky-command: {operation: a, by: mcp}]
            an unknown request: [cli.unknown-requests: {operation: a}]
      a later turn:
        - cli.person: {who: refuses}
        - dispatch: {operation: first}
        - finish: {operation: first}
        - collect: {operation: first}
        - one_call.follow-up: {operation: a, of: first}
        - cli.risky-command: {operation: a}
      after a call whose person allows:
        - dispatch: {operation: other}
        - finish: {operation: other}
        - collect: {operation: other}
        - cli.person: {who: refuses}
        - dispatch: {operation: a}
        - cli.risky-command: {operation: a}
      beside a call whose person allows:
        - cli.person: {who: refuses}
        - dispatch: {operation: a}
        - cli.person: {who: allows}
        - dispatch: {operation: other}
        - cli.risky-command: {operation: a}
  - cli.expect-approvals: {operation: a}
