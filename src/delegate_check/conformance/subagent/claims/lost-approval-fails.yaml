format: 1
id: subagent.lost-approval-fails
level: must
owner: runtime
claim: An approval that cannot be asked for fails the child, with no hang and no action.
failure: The action runs unasked, or the run waits for ever.
catches: Run unasked.
advice: Treat an error from the approver as a failure of that child.
needs: [promise:lost-approval-fails]
steps:
  - subagent.run:
      parent: {gated: [write_note]}
      approvals: {lost: [lost]}
      nodes:
        root: [{calls: [{delegate: helper}]}, {text: Done.}]
        helper:
          - {calls: [{tool: write_note, arguments: {path: control}}]}
          - {calls: [{tool: write_note, arguments: {path: lost}}]}
          - {text: answer-of-helper}
  - subagent.witness: {asked: [lost]}
  - subagent.expect: {not_ran: [lost], ended: true, never_saw: {root: [answer-of-helper]}}
  - subagent.witness: {ran: [control]}
