format: 1
id: executor.lost-response-adopted
level: must
owner: dispatch
claim: When the create succeeded and its reply was lost, cut or a 502, the retry adopts it.
failure: The work is done twice, or can never be dispatched again.
catches: A blind retry of the POST.
advice: A failed create may have succeeded. Never repeat it without first looking for the operation's marker.
needs: [server, contract]
steps:
  - variants:
      plain:
        - variants:
            reply lost:
              - fault: {kind: lose-response, when: create}
            reply cut:
              - fault: {kind: cut-response, when: create}
            502 from a proxy:
              - fault: {kind: proxy-error, when: create, status: 502, after: true}
        - dispatch: {operation: a, outcome: any}
        - dispatch: {operation: a}
        - expect: {operation: a, work_items: 1, handle_bound: true}
      a second fault in the retry:
        - fault: {kind: lose-response, when: create}
        - dispatch: {operation: a, outcome: any}
        - variants:
            "503": [fault: {kind: reject, status: 503, optional: true}]
            a reset: [fault: {kind: reset, optional: true}]
        - dispatch: {operation: a, outcome: any}
        - heal: {}
        - dispatch: {operation: a}
        - expect: {operation: a, work_items: 1}
      in a crowd:
        - fault: {kind: lose-response, when: create}
        - dispatch: {operation: a, outcome: any}
        - crowd: {operation: a}
        - dispatch: {operation: a}
