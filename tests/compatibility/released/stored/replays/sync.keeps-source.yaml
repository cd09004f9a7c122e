# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. 3fd10b7cbf3a
format: 1
id: sync.keeps-source
level: must
claim: An issue becomes a topic with its channel and external id, and any link points at that issue.
failure: Nobody can tell where a topic came from.
owner: import
advice: Store the channel and the issue's `id`. The API gives no link; the web application's is /SLUG/issues/ID.
catches: The source is dropped.
subject: service.py:subject
runtime: simulated
seed: 0
steps:
  - sync.file: {count: 3, when: long-ago}
  - sync.catch-up: {}
  - sync.expect:
      that: [source]
  - sync.file: {}
  - sync.catch-up: {}
  - sync.expect:
      that: [source]
