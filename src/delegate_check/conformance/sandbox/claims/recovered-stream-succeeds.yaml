format: 1
id: sandbox.recovered-stream-succeeds
level: must
owner: collect
claim: A reconnect notice followed by a completed turn is a success.
failure: Finished work is reported as failed, and is done again.
catches: Any `error` event is fatal.
advice: >-
  Judge by the closing event. codex prints an `error` for each reconnection, and opencode finishes a broken step with
  the reason `unknown`.
needs: [sandbox]
steps:
  - dispatch: {operation: a}
  - variants:
      connection dropped:
        - sandbox.disturb: {operation: a, how: dropped}
      stream unfinished:
        - sandbox.disturb: {operation: a, how: unfinished}
      rate limited:
        - sandbox.disturb: {operation: a, how: rate-limited}
  - finish: {operation: a}
  - collect: {operation: a}
