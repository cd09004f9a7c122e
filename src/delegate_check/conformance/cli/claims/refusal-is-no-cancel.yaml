format: 1
id: cli.refusal-is-no-cancel
level: must
owner: approval
claim: The person's no is sent as a refusal of that call, and not as a cancel of the turn.
failure: One no throws away the whole turn, and its answer.
catches: The decision `cancel` for a no.
advice: Over ACP, select the option of the kind `reject_once`. To codex's app-server, send `decline`.
needs: [cli, one_call, function]
steps:
  - cli.person: {who: refuses}
  - dispatch: {operation: a}
  - variants:
      a command: [cli.risky-command: {operation: a}]
      a file: [cli.risky-command: {operation: a, by: write}]
  - cli.expect-no-cancel: {operation: a}
