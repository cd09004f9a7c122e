format: 1
id: host.missing-capability
level: must
owner: registry
claim: Asking for a capability that the executor lacks is a structured failure.
failure: The caller plans a follow-up turn that can never happen.
catches: The work is started without the capability.
advice: Compare `requires` with `capabilities()` before the intent is stored.
steps:
  - host.dispatch: {operation: a, backend: channel, requires: [remote_artifacts]}
  - variants:
      one that is false: [host.dispatch: {operation: b, backend: channel, requires: [multi_turn], outcome: refused}]
      one that is unknown: [host.dispatch: {operation: b, backend: channel, requires: [streaming], outcome: refused}]
  - host.wait-out-lease: {}
  - host.converge: {optional: true}
  - host.expect-idle: {operation: b}
