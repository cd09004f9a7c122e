format: 1
id: executor.concurrent-operations
level: must
owner: adapter
claim: Operations in flight together never swap handles or results.
failure: One user gets another's result.
catches: State kept on the instance.
advice: Keep what belongs to one call in local variables. One instance serves many calls at once.
steps:
  - variants:
      plain:
        - variants:
            together: []
            first create is slow:
              - fault: {kind: delay, when: create, seconds: 0.5}
        - parallel:
            - dispatch: {operation: a}
            - dispatch: {operation: b}
            - dispatch: {operation: c}
        - expect: {work_items: 3}
        - finish: {operation: c}
        - finish: {operation: a}
        - finish: {operation: b}
        - parallel:
            - collect: {operation: a}
            - collect: {operation: b}
            - collect: {operation: c}
      ending together:
        - dispatch: {operation: a}
        - dispatch: {operation: b}
        - parallel:
            - finish: {operation: a}
            - finish: {operation: b}
        - collect: {operation: a}
        - collect: {operation: b}
      beside one that fails:
        - dispatch: {operation: a}
        - dispatch: {operation: b}
        - fail: {operation: a, optional: true}
        - collect: {operation: a, outcome: any, repeat: 6}
        - finish: {operation: b}
        - collect: {operation: b}
