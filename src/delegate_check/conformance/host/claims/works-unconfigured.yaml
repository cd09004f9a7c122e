format: 1
id: host.works-unconfigured
level: must
owner: service
claim: >-
  Without the channel's settings, dispatch and sync are refused with a code, and over HTTP with 503. No request is
  sent, and the rest works.
failure: A deployment that does not use Multica fails to start.
catches: Start-up fails without the settings.
advice: Register the Multica executor and channel only when URL, token and workspace are all there.
steps:
  - host.unconfigure: {}
  - host.dispatch: {operation: a, backend: channel, optional: true, outcome: refused}
  - host.expect-channel-unavailable: {}
  - host.dispatch: {operation: b, backend: queued, optional: true}
  - host.converge: {optional: true}
  - host.expect-idle: {}
  - host.reconfigure
