format: 1
id: subagent.siblings-survive
level: must
owner: runtime
claim: The parallel siblings of a failing child finish, and results come in input order.
failure: One failure throws away the others' work, or answers are matched to the wrong tasks.
catches: A bare `gather`.
advice: Turn each child's failure into a result before gathering, and gather by position.
needs: [promise:siblings-survive]
steps:
  - variants:
      one fails:
        - variants:
            parallel calls:
              - subagent.run:
                  nodes:
                    root: [{calls: [{delegate: slow}, {delegate: broken}, {delegate: quick}]}, {text: Done.}]
                    slow: &slow [{calls: [{tool: read_note, arguments: {path: a}}], delay_seconds: 2}, {text: answer-of-slow}]
                    broken: &broken [{error: {status: 400}, delay_seconds: 0.5}]
                    quick: &quick [{text: answer-of-quick, delay_seconds: 1}]
            one batch:
              - subagent.run:
                  nodes:
                    root: [{calls: [{batch: [{delegate: slow}, {delegate: broken}, {delegate: quick}]}]}, {text: Done.}]
                    slow: *slow
                    broken: *broken
                    quick: *quick
        - subagent.witness: {started: [slow, broken]}
        - subagent.expect: {finished: [slow, quick], results_in_order: [answer-of-slow, answer-of-quick]}
      neighbours that always fail:
        - subagent.check-failing-neighbours: {}
      after one that was cut off:
        - subagent.life: {case: {state: cut off, then: a second delegation}}
