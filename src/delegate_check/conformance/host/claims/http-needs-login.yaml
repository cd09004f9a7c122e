format: 1
id: host.http-needs-login
level: must
owner: http
claim: Every route gives 401 without a login.
failure: Anyone who can reach the service reads results or starts work.
catches: One route is open.
advice: Put the login on the router and not on each route.
steps:
  - host.dispatch: {operation: a, optional: true}
  - host.remote: {operation: a, optional: true}
  - host.expect-routes: {operation: a, caller: anonymous}
