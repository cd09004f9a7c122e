format: 1
id: a2a.ended-badly-is-no-success
level: must
owner: collect
claim: A task that failed, was canceled or was rejected is no success, with or without an artifact or a message.
failure: Half of the work, or nothing, is stored as the result.
catches: Any artifact taken for success.
advice: >-
  Decide by `status.state` alone. A task keeps the artifacts that it had when it ended, and need not say why it did.
steps:
  - variants:
      rejected without a word:
        - a2a.story: {operation: a, name: rejected without a word}
      fails after an artifact:
        - a2a.story: {operation: a, name: fails after an artifact}
      canceled after an artifact:
        - a2a.story: {operation: a, name: canceled after an artifact}
      fails without a word:
        - a2a.story: {operation: a, name: fails without a word}
