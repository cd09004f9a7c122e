format: 1
id: sandbox.real-round
level: must
owner: dispatch
claim: A whole round works with the real CLI.
failure: The adapter works only in simulation, or only with an older release of the CLI.
catches: A flag that the real CLI refuses.
advice: Compare the command line with the installed CLI's `--help`.
needs: [sandbox, contract]
steps:
  - sandbox.real-round: {operation: a}
