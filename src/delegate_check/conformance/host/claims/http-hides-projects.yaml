format: 1
id: host.http-hides-projects
level: must
owner: http
claim: An unknown project, or another user's, gives 404.
failure: One user reads or collects the delegations of another.
catches: A record is looked up by its operation id alone.
advice: Check that the user sees the project, and then that the record is in it.
steps:
  - host.dispatch: {operation: a, optional: true}
  - host.remote: {operation: a, optional: true}
  - host.expect-routes: {operation: a, caller: stranger}
