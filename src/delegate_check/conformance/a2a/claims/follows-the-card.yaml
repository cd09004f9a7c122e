format: 1
id: a2a.follows-the-card
level: should
owner: adapter
claim: An adapter that reads the agent's card calls the URL that it names for a binding that the adapter speaks.
failure: It works only where the agent is at the root of its host.
catches: The card's URL ignored.
advice: Call the `url` of the first of `supportedInterfaces` that you speak.
steps:
  - variants:
      another path:
        - a2a.server: {path: /agents/worker}
      other bindings first:
        - a2a.server: {path: /agents/worker, bindings: [GRPC, HTTP+JSON, JSONRPC]}
  - dispatch: {operation: a, outcome: any}
  - a2a.only-if: {subject_has: read-the-card}
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
