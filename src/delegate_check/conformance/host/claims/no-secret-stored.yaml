format: 1
id: host.no-secret-stored
level: must
owner: store
claim: The token is in no table, response or log, even when an error reply echoes the request.
failure: Everyone who can read a record or a log can act as the service in Multica.
catches: An error is stored and passed on raw.
advice: Store error codes, and remove the token from any text that comes from outside.
steps:
  - host.add-issue: {}
  - host.dispatch: {operation: a, optional: true}
  - host.remote: {operation: a, optional: true}
  - variants:
      rejected:
        - fault: {kind: reject, status: 401, echo: true, times: always}
      proxy page:
        - fault: {kind: proxy-error, echo: true, times: always}
  - host.dispatch: {operation: b, optional: true, outcome: any}
  - host.sync: {optional: true, outcome: any}
  - host.converge: {optional: true, outcome: any}
  - host.expect-routes: {operation: a, caller: owner}
  - host.read: {operation: a, optional: true, outcome: any}
  - host.collect: {operation: a, optional: true, outcome: any}
  - host.expect-no-secret: {}
  - heal: {}
  - host.collect: {operation: a, optional: true, outcome: any}
  - host.sync: {optional: true, outcome: any}
  - host.expect-no-secret: {}
