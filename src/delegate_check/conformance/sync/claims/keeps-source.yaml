format: 1
id: sync.keeps-source
level: must
owner: import
claim: An issue becomes a topic with its channel and external id, and any link points at that issue.
failure: Nobody can tell where a topic came from.
catches: The source is dropped.
advice: Store the channel and the issue's `id`. The API gives no link; the web application's is /SLUG/issues/ID.
steps:
  - sync.file: {count: 3, when: long-ago}
  - sync.catch-up
  - sync.expect: {that: [source]}
  - sync.file
  - sync.catch-up
  - sync.expect: {that: [source]}
