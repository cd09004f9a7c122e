format: 1
id: host.migration-idempotent
level: must
owner: store
claim: Migrating twice works, keeps the data, and leaves another application's tables alone.
failure: The second process fails to start, or a deployment wipes data.
catches: Tables are created unguarded.
advice: Record the version that was reached, and name each table that a migration touches.
steps:
  - host.plant-tables: {}
  - host.dispatch: {operation: a, optional: true}
  - host.add-issue: {}
  - host.sync: {optional: true}
  - host.remember: {}
  - host.migrate: {}
  - restart: {}
  - host.migrate: {}
  - host.expect-unchanged: {after: migrating again}
  - host.expect-tables-kept: {}
