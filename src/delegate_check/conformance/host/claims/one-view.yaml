format: 1
id: host.one-view
level: must
owner: service
claim: Multica and sandbox delegations go through one entry and read back in one shape.
failure: Every caller needs a branch for each executor, and a new one breaks them all.
catches: Sandbox records come back in a second shape.
advice: Build the view from the stored record alone, whichever executor it names.
steps:
  - host.dispatch: {operation: a}
  - host.remote: {operation: a}
  - host.collect: {operation: a}
  - host.expect-one-view: {}
  - host.dispatch: {operation: b, backend: sandbox}
  - host.remote: {operation: b}
  - host.collect: {operation: b}
  - host.dispatch: {operation: c, backend: multica}
  - host.remote: {operation: c}
  - host.collect: {operation: c}
  - host.expect-one-view: {}
