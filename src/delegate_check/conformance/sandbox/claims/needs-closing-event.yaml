format: 1
id: sandbox.needs-closing-event
level: must
owner: collect
claim: Exit 0 without a closing event, a token limit or a sandbox timeout is no success.
failure: A progress note or half an answer is stored as the result.
catches: Trusting the exit code.
advice: >-
  Demand exit 0, the sandbox status `completed`, and a closing event: `turn.completed` from codex, or a last
  `step_finish` with the reason `stop` from opencode.
needs: [sandbox]
steps:
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
  - dispatch: {operation: a}
  - progress: {operation: a}
  - variants:
      exit 0:
        - sandbox.cut-off: {operation: a, how: exit}
      token limit:
        - sandbox.answer: {operation: a, text: The three largest risks ar, token_limit: true}
      sandbox timeout:
        - sandbox.cut-off: {operation: a, how: timeout}
  - collect: {operation: a, outcome: failed}
