format: 1
id: sync.only-proposed
level: must
owner: import
claim: Imports are `proposed`, whatever the remote status, and never alter a reviewed topic.
failure: A status on the board decides what only a person may decide.
catches: An issue that is `done` is made canonical.
advice: Insert topics as `proposed`, and skip an issue that has a topic.
steps:
  - variants:
      every status:
        - sync.import-history: {count: 7, every_status: true}
        - sync.expect: {that: [proposed]}
        - sync.change: {does: close, which: all}
        - sync.catch-up
        - sync.expect: {that: [proposed]}
      reviewed:
        - sync.import-history: {count: 2}
        - sync.expect-review-kept
