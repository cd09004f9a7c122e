format: 1
id: one_call.waits-for-slow-work
level: must
owner: call
claim: Work that shows signs of life is not given up in the first half of the declared deadline.
failure: Long tasks never succeed.
catches: A limit of five minutes, with an hour declared.
advice: Give up on active work only at the declared deadline. A limit on silence must begin anew with each message.
needs: [deadline]
steps:
  - dispatch: {operation: a}
  - one_call.last: {operation: a, how: slow}
  - finish: {operation: a}
  - collect: {operation: a}
