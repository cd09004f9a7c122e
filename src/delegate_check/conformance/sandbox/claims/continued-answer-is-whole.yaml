format: 1
id: sandbox.continued-answer-is-whole
level: must
owner: collect
claim: An answer that Claude Code continues after the token limit arrives whole, or is refused.
failure: A long answer is reported as a success without its beginning.
catches: The text of the `result` event alone.
advice: >-
  At the token limit Claude Code tells its model to go on, and `result` then holds only the last piece. With
  `--output-format stream-json`, join the text of the `assistant` events since the last tool result.
needs: [sandbox]
steps:
  - dispatch: {operation: a}
  - sandbox.answer-in-pieces: {operation: a}
  - collect: {operation: a, outcome: structured}
