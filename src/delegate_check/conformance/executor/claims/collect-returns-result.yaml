format: 1
id: executor.collect-returns-result
level: must
owner: collect
claim: Once the work is finished, collect gives all that the worker delivered, and nobody else's words.
failure: The result is lost, and something else is stored as if it were the result.
catches: The task's own text returned.
advice: Return the worker's final answer in `text`.
steps:
  - variants:
      plain:
        - dispatch: {operation: a}
        - variants:
            at once:
              - finish: {operation: a}
            after a progress note:
              - progress: {operation: a}
              - finish: {operation: a, result: "Findings: 收入 rose by 4.2% 📈\n\nTwo risks remain open."}
            3,000 characters:
              - finish: {operation: a, pad_to: 3000}
            150 KB:
              - finish: {operation: a, pad_to: 150000}
        - collect: {operation: a}
      story:
        - story: {operation: a, ending: delivered}
