format: 1
id: one_call.limit-is-declared
level: should
owner: call
claim: A time limit of under half an hour is declared.
failure: Long tasks end at a limit that nobody knows of.
catches: An undeclared limit of five minutes.
advice: If the limit is on purpose, give it as `deadline_seconds`, or as --deadline for a program.
steps:
  - dispatch: {operation: a}
  - one_call.last: {operation: a, how: slow}
  - finish: {operation: a}
  - collect: {operation: a}
