format: 1
id: cli.requests-are-answered
level: must
owner: approval
claim: >-
  Each request of the agent gets an answer that it can read: one with the id 0 or with an id that the caller uses too,
  one of a sub-agent, and one of an unknown kind.
failure: The turn hangs, or a yes is taken for a no, or a request is taken for the reply that ends the turn.
catches: A request with the id 0 is taken for a notification.
advice: Tell a request from a reply by `method`. Answer each, if need be with the error -32601.
needs: [cli]
steps:
  - variants:
      permission:
        - dispatch: {operation: a}
        - variants:
            a command: [cli.risky-command: {operation: a}]
            a file: [cli.risky-command: {operation: a, by: write}]
            an MCP tool: [cli.risky-command: {operation: a, by: mcp}]
            a sub-agent: [cli.risky-command: {operation: a, by: sub-agent}]
        - cli.expect-asked: {operation: a}
      unknown requests:
        - dispatch: {operation: a}
        - cli.unknown-requests: {operation: a}
      before the reply to turn/start:
        - cli.late-replies: {}
        - dispatch: {operation: a}
        - cli.require: {operation: a, protocol: app-server}
        - cli.unknown-requests: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
