format: 1
id: executor.transport-errors-are-structured
level: should
owner: transport
claim: Resets, refusals, cut bodies and an HTML error page end in a structured failure or a good retry.
failure: The host meets an exception that it does not know.
catches: The client library's exception escapes.
advice: Catch your HTTP client's errors, timeouts and JSON errors, and raise an exception with an `error_code`.
needs: [server, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - variants:
      reset:
        - fault: {kind: reset, times: always}
      refused:
        - fault: {kind: refuse, times: always}
      body cut:
        - fault: {kind: cut-response, times: always}
      HTML error page:
        - fault: {kind: proxy-error, status: 502, times: always}
      HTML page with the status 200:
        - fault: {kind: proxy-error, status: 200, times: always}
      create reset:
        - fault: {kind: reset, when: create, times: always}
      HTML page for the create:
        - fault: {kind: proxy-error, status: 503, when: create, times: always}
  - dispatch: {operation: b, outcome: structured}
  - collect: {operation: b, outcome: sound, blame: executor.collect-refuses-unfinished}
  - status: {operation: a, outcome: structured}
  - collect: {operation: a, outcome: safe}
