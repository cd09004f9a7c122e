format: 1
id: one_call.survives-any-fault
level: must
owner: transport
claim: After any one fault at any request, the call gives the whole answer or none, and the next call works.
failure: An error page or half an answer is stored as the result, or one fault stops all later calls.
catches: The body of an error reply is returned.
advice: Check the status and the shape of every reply, and raise for one that is not a success.
needs: [server]
steps:
  - variants:
      any fault: [fault: {kind: every, at: every-step}]
      "401": [fault: {kind: reject, status: 401, at: every-step}]
      "404": [fault: {kind: reject, status: 404, at: every-step}]
      an HTML page with the status 200: [fault: {kind: proxy-error, status: 200, at: every-step}]
  - dispatch: {operation: a, outcome: sound}
  - progress: {operation: a, optional: true}
  - finish: {operation: a, optional: true}
  - collect: {operation: a, outcome: sound}
  - heal: {}
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
