format: 1
id: executor.handle-survives-restart
level: must
owner: status, collect
claim: A handle rebuilt from its stored fields works in a new process.
failure: Every deployment orphans the work in flight.
catches: A table of handles in memory.
advice: Put all that you need into the handle's standard fields, or into durable storage.
needs: [contract]
steps:
  - variants:
      plain:
        - dispatch: {operation: a}
        - finish: {operation: a}
        - restart: {}
        - status: {operation: a}
        - collect: {operation: a}
      before the work ends:
        - dispatch: {operation: a}
        - progress: {operation: a}
        - collect: {operation: a, outcome: any}
        - restart: {}
        - converge: {}
      in collect:
        - dispatch: {operation: a}
        - finish: {operation: a}
        - fault: {kind: crash, at: every-step, optional: true}
        - collect: {operation: a, outcome: any}
        - heal: {}
        - collect: {operation: a}
