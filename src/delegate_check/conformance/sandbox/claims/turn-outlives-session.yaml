format: 1
id: sandbox.turn-outlives-session
level: should
owner: dispatch
claim: A turn goes on when other clients' sessions push the adapter's idle ones out.
failure: On a busy sandbox, turns die half-way and nothing says why.
catches: "`nohup codex &`."
advice: >-
  A session with only background jobs is idle, and closing it sends them SIGHUP, which `nohup` keeps from neither codex
  nor `timeout`. Start the job as `(cmd &)`, or run it in the foreground. After a 404, create the session again.
needs: [sandbox, server]
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - sandbox.open-sessions: {}
  - sandbox.expect-running: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
