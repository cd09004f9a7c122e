format: 1
id: subagent.progress-reported
level: must
owner: runtime
claim: Each child's progress is observable, and an observer's exception changes nothing.
failure: Children work unseen, or a bug in a display ends the run.
catches: The observer kills the run.
advice: Report each child by name when it starts, and catch whatever the observer raises.
needs: [promise:progress-reported]
steps:
  - subagent.run:
      nodes: &nodes
        root: [{calls: [{delegate: scout}]}, {calls: [{delegate: editor}]}, {text: Done.}]
        scout: [{calls: [{tool: read_note, arguments: {path: a}}]}, {text: answer-of-scout, delay_seconds: 1}]
        editor: [{text: answer-of-editor, delay_seconds: 1}]
  - subagent.witness: &outcome
      finished: [scout, editor, root]
      ran: [a]
      saw: {root: [answer-of-scout, answer-of-editor]}
  - subagent.check-progress: {children: [scout, editor]}
  - subagent.run: {nodes: *nodes, observer_raises: true}
  - subagent.expect: *outcome
