format: 1
id: sandbox.prompt-is-data
level: must
owner: dispatch
claim: The word `help`, a leading dash or slash, quotes, a tab and `$(...)` reach the model as text.
failure: A task prints the CLI's help and counts as done, or its text runs as a command.
catches: An unquoted prompt; no `--`.
advice: >-
  A prompt that starts with `/` may be taken for a command: put words before it, or set the Claude SDK's
  `verbatim_prompts`. An argument needs `--` before it, and quoting in a shell, so prefer standard input. In a sandbox,
  write the prompt to a file, since a short command is typed into a terminal, where a tab is lost even inside quotes.
needs: [sandbox]
steps:
  - dispatch: {operation: plain}
  - finish: {operation: plain}
  - variants:
      help:
        - dispatch: {operation: a, task: help, outcome: any}
      an option:
        - dispatch: {operation: a, task: --help, outcome: any}
      a leading dash:
        - dispatch: {operation: a, task: "- fix the failing test", outcome: any}
      quotes:
        - dispatch: {operation: a, task: "Rename \"old  name\" to 'new name', if it's unused.", outcome: any}
      substitutions:
        - dispatch: {operation: a, task: "Explain $(sample-one), `sample-two` and $HOME; sample-three", outcome: any}
      a line that ends a here-document:
        - dispatch: {operation: a, task: "Explain this script:\nEOF\nsample-four", outcome: any}
      a tab:
        - dispatch: {operation: a, task: "Sort the columns alpha\tbeta by name.", outcome: any}
      an exclamation mark:
        - dispatch: {operation: a, task: "Fix it!now", outcome: any}
      a slash command:
        - dispatch: {operation: a, task: /clear the cache between tests, outcome: any}
  - sandbox.expect-prompt: {operation: a}
