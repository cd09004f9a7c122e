format: 1
id: executor.no-echoed-secret
level: must
owner: transport
claim: The token does not leak when an error reply echoes the request.
failure: A proxy's debug page puts the token into the host's records.
catches: A reply quoted raw.
advice: Do not quote a reply's body in an error, or remove the token from it first.
needs: [server, token]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - variants:
      JSON error:
        - fault: {kind: reject, status: 400, echo: true, times: always}
      JSON error for the create:
        - fault: {kind: reject, status: 500, echo: true, when: create, times: always}
      HTML error page:
        - fault: {kind: proxy-error, echo: true, times: always}
  - dispatch: {operation: b, outcome: any}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
