format: 1
id: subagent.empty-task-refused
level: must
owner: runtime
claim: A blank task starts no child.
failure: A child with nothing to do makes up its own work.
catches: No validation.
advice: >-
  Refuse a task that is empty once its white space is stripped. If a child with no task is handed its parent's history,
  its requests are counted as the parent's.
needs: [promise:empty-task-refused]
steps:
  - variants:
      empty:
        - subagent.run:
            without_nonce: blank
            nodes:
              root: [{calls: [{delegate: helper}]}, {calls: [{delegate: blank, agent: helper, task: ""}]}, {text: Done.}]
              helper: [{text: Done.}]
              blank: [{text: Done.}]
      white space:
        - subagent.run:
            without_nonce: blank
            nodes:
              root: [{calls: [{delegate: helper}]}, {calls: [{delegate: blank, agent: helper, task: " \n"}]}, {text: Done.}]
              helper: [{text: Done.}]
              blank: [{text: Done.}]
  # A blank task has no nonce. With handed-over history, its child's requests look like more of the parent's.
  - subagent.expect: {requests_at_most: {blank: 0, helper: 1, root: 3}}
  - subagent.witness: {finished: [helper, root]}
