format: 1
id: sandbox.stdin-is-closed
level: must
owner: dispatch
claim: The CLI is not left waiting on standard input.
failure: The turn never starts, and hangs until a timeout with no output.
catches: An open pipe.
advice: Both CLIs read standard input to its end, even with a prompt in the arguments. Close it, or give /dev/null.
needs: [sandbox]
steps:
  - dispatch: {operation: a, outcome: any}
  - sandbox.expect-started: {operation: a}
