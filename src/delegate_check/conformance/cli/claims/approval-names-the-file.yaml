format: 1
id: cli.approval-names-the-file
level: should
owner: approval
claim: A person who is asked about a write is shown which file it changes.
failure: The person allows a change to any file, unseen.
catches: Only the request's own parameters are shown.
advice: codex's request names no file. Find the item with its `itemId`, and show that item's `changes`.
needs: [cli, one_call, function]
steps:
  - cli.person: {who: allows}
  - dispatch: {operation: a}
  - cli.risky-command: {operation: a, by: write}
  - finish: {operation: a, optional: true}
  - collect: {operation: a, outcome: sound}
  - cli.expect-file-shown: {operation: a}
