format: 1
id: a2a.retry-in-any-state
level: must
owner: dispatch
claim: A repeated dispatch adopts the task in any state, and sends it nothing.
failure: Ended work is done again, or the task's own text is taken for the answer to its question.
catches: Only tasks that are going on are looked for.
advice: List the operation's context without a filter on the state, and adopt what is there.
needs: [contract]
steps:
  - dispatch: {operation: control}
  - dispatch: {operation: a}
  - variants:
      input required:
        - story: {operation: a, name: asks a question, moves: 2}
      completed:
        - finish: {operation: a}
      rejected:
        - story: {operation: a, name: rejected, moves: 1}
  - restart
  - dispatch: {operation: a, outcome: structured}
  - expect: {operation: a, work_items: 1, started_like: control}
