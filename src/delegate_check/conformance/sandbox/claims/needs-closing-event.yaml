format: 1
id: sandbox.needs-closing-event
level: must
owner: collect
claim: Exit 0 without a closing event, a token limit or a sandbox timeout is no success.
failure: A progress note or half an answer is stored as the result.
catches: Trusting the exit code.
advice: >-
  Demand exit 0 and a closing event: `turn.completed` from codex, a `result` from Claude Code, or a last `step_finish`
  with the reason `stop` from opencode. In a sandbox, also demand the status `completed`.
needs: [sandbox]
steps:
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
  - variants:
      exit 0:
        - dispatch: {operation: a}
        - progress: {operation: a}
        - sandbox.cut-off: {operation: a, how: exit}
      token limit:
        - dispatch: {operation: a}
        - progress: {operation: a}
        - sandbox.answer: {operation: a, text: The three largest risks ar, token_limit: true}
      sandbox timeout:
        - dispatch: {operation: a}
        - progress: {operation: a}
        - sandbox.cut-off: {operation: a, how: timeout}
      # These two send no `error` event, by which an adapter could tell without looking for the closing one.
      exit 0 before any event:
        - dispatch: {operation: a}
        - story: {operation: a, name: exit 0 before any event, moves: 1}
      exit 0 after a note:
        - dispatch: {operation: a}
        - story: {operation: a, name: exit 0 after a note, moves: 2}
      exit 0 after work in the background:
        - dispatch: {operation: a}
        - story: {operation: a, name: "work in the background, then exit 0", moves: 2}
  - collect: {operation: a, outcome: failed}
