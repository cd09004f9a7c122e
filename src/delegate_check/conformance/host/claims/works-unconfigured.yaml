format: 1
id: host.works-unconfigured
level: must
owner: service
claim: >-
  Without Multica settings, dispatch gives `executor_unavailable` and sync gives 503 `channel_unavailable`. No request
  is sent, and the rest works.
failure: A deployment that does not use Multica fails to start.
catches: Start-up fails without the settings.
advice: Register the Multica executor and channel only when URL, token and workspace are all there.
steps:
  - host.unconfigure: {}
  - host.dispatch: {operation: a, backend: multica, optional: true, error_code: executor_unavailable}
  - host.expect-channel-unavailable: {}
  - host.dispatch: {operation: b, backend: sandbox, optional: true}
  - host.converge: {optional: true}
  - host.expect-idle: {}
