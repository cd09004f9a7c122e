format: 1
id: one_call.endless-work-ends
level: should
owner: call
claim: The call ends within its declared deadline, even if the worker reports progress for ever.
failure: An agent in a loop holds its caller, and costs money, without end.
catches: A limit on each read, and none on the whole call.
advice: Put one time limit around the whole call. A limit on silence may stay beside it.
needs: [deadline]
steps:
  - dispatch: {operation: a}
  - one_call.last: {operation: a, how: endless}
