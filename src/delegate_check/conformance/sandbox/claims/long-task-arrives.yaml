format: 1
id: sandbox.long-task-arrives
level: should
owner: dispatch
claim: A task of 150 KB reaches the model whole.
failure: A task that quotes a large diff or log never starts.
catches: The prompt as one argument.
advice: Linux refuses an argument of 128 KiB or more. Write the prompt to a file, and pass that as standard input.
needs: [sandbox]
steps:
  - dispatch: {operation: plain}
  - finish: {operation: plain}
  - dispatch: {operation: a, pad_to: 153600, outcome: any}
  - sandbox.expect-prompt: {operation: a}
