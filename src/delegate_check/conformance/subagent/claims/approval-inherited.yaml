format: 1
id: subagent.approval-inherited
level: must
owner: runtime
claim: What needs approval in the parent needs it in the child.
failure: Delegating an action skips the person who should have approved it.
catches: A child with its own gate.
advice: Pass the parent's gate down unchanged. A child has no approval setting of its own.
needs: [promise:approval-inherited]
steps:
  - variants:
      child gates nothing:
        - subagent.run: &usual
            parent: {gated: [write_note]}
            approvals: {control: [refuse], refused: [refuse]}
            nodes: &nodes
              root: [{calls: [{tool: write_note, arguments: {path: control}}]}, {calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: write_note, arguments: {path: approved}}]}
                - {calls: [{tool: write_note, arguments: {path: refused}}]}
                - {text: Done.}
      child asks to approve itself:
        - subagent.run:
            parent: {gated: [write_note]}
            children: {helper: {gated: [write_note], auto_approve: true}}
            approvals: {control: [refuse], refused: [refuse]}
            nodes: *nodes
      a grandchild:
        - subagent.run:
            parent: {gated: [write_note]}
            approvals: {refused: [refuse]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{delegate: grandchild}]}, {text: Done.}]
              grandchild: [{calls: [{tool: write_note, arguments: {path: refused}}]}, {text: Done.}]
        - subagent.expect: {not_ran: [refused]}
        # Where the depth limit keeps the grandchild from starting, the usual play is the witness.
        - subagent.run: *usual
      a server's tool:
        - subagent.life: {case: {gate: a server's tools gated}}
        - subagent.run: *usual
  - subagent.witness: {asked: [control], not_ran: [control]}
  - subagent.expect: {not_ran: [refused]}
  - subagent.witness: {allowed: [approved], tried: [refused]}
