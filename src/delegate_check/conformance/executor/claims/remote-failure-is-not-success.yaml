format: 1
id: executor.remote-failure-is-not-success
level: must
owner: collect
claim: Work that failed, was cancelled or ended without a word is raised, or carries `error_code`.
failure: An error message is stored as the result.
catches: An error's text returned as the result.
advice: Check how the work ended before you read its text.
steps:
  - variants:
      plain:
        - dispatch: {operation: a}
        - variants:
            cancelled:
              - progress: {operation: a}
              - fail: {operation: a, how: cancelled}
            failed:
              - fail: {operation: a}
            failed halfway:
              - progress: {operation: a}
              - fail: {operation: a}
        - collect: {operation: a, outcome: failed}
        - dispatch: {operation: b}
        - finish: {operation: b}
        - collect: {operation: b}
      story:
        - story: {operation: a, ending: failed}
