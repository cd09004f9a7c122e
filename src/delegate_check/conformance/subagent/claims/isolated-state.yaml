format: 1
id: subagent.isolated-state
level: must
owner: runtime
claim: The history and memory of a child reach neither its parent nor a sibling, and the key reaches no prompt.
failure: One child's data turns up in another's work.
catches: A shared checkpointer.
advice: Give each run its own history, memory and checkpoint key, also when two runs share a definition.
needs: [promise:isolated-state]
steps:
  - subagent.run:
      nodes:
        root:
          - {calls: [{delegate: first}]}
          - {calls: [{delegate: same_kind, agent: first}]}
          - {calls: [{delegate: other_kind}]}
          - {text: Done.}
        first: [{calls: [{tool: read_note, arguments: {path: a}}]}, {text: Done.}]
        same_kind: [{text: Done.}]
        other_kind: [{text: Done.}]
  - subagent.expect:
      never_saw: {root: [contents-of-a-end], same_kind: [contents-of-a-end], other_kind: [contents-of-a-end]}
  - subagent.witness:
      saw: {first: [contents-of-a-end]}
      finished: [same_kind, other_kind, root]
