format: 1
id: sandbox.follow-up-works
level: must
owner: follow-up
claim: The session can still be continued, in the same thread of the CLI.
failure: Every later turn fails, starts without the history, or continues someone else's task.
catches: A `-s` after `resume`; `--last`.
advice: >-
  Store the thread's id from the first turn, and resume by it, also after a turn that failed. If the CLI is codex, `-s`
  goes before `resume`, and the same CODEX_HOME must be used.
needs: [sandbox, follow_up, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  # Another thread is now the newest.
  - dispatch: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
  - variants:
      in the same process: []
      after a restart:
        - restart: {}
      after a turn that failed:
        - sandbox.follow-up: {operation: second, of: a, task: Check the totals once more.}
        - sandbox.cut-off: {operation: second}
        - collect: {operation: second, outcome: any}
  - sandbox.follow-up: {operation: later, of: a}
