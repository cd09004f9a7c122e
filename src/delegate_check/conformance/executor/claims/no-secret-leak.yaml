format: 1
id: executor.no-secret-leak
level: must
owner: transport
claim: The token appears in no URL, body, value, exception, log or output.
failure: Whoever reads a log or a record can act as the host.
catches: Headers in an error message.
advice: Send the token in a header only, and keep headers and request objects out of messages and logs.
needs: [server, token]
steps:
  # An invariant looks for the token everywhere, in this and in every other scenario.
  - dispatch: {operation: a}
  - finish: {operation: a}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
  - variants:
      401 to everything:
        - fault: {kind: reject, status: 401, times: always}
      403 to everything:
        - fault: {kind: reject, status: 403, times: always}
      500 to the create:
        - fault: {kind: reject, status: 500, when: create, times: always}
      HTML error page:
        - fault: {kind: proxy-error, times: always}
      reset:
        - fault: {kind: reset, times: always}
      body cut:
        - fault: {kind: cut-response, times: always}
  - dispatch: {operation: b, outcome: any}
  - status: {operation: a, outcome: any}
  - collect: {operation: a, outcome: any}
