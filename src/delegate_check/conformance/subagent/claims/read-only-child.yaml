format: 1
id: subagent.read-only-child
level: must
owner: runtime
claim: A read-only child changes nothing, even under a parent that approves everything.
failure: A child that was sent to look edits the project.
catches: The policy is inherited.
advice: Refuse a read-only child's writing tools before the approval policy is consulted.
needs: [promise:read-only-child]
steps:
  - variants:
      parent approves everything:
        - subagent.run:
            parent: {gated: [write_note], auto_approve: true}
            children: {helper: {read_only: true}}
            nodes: &nodes
              root: [{calls: [{tool: write_note, arguments: {path: control}}]}, {calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {calls: [{tool: write_note, arguments: {path: b}}]}, {text: Done.}]
      the approver says yes:
        - subagent.run:
            parent: {gated: [write_note]}
            children: {helper: {read_only: true}}
            nodes: *nodes
      an ungated tool:
        - subagent.run:
            children: {helper: {read_only: true}}
            nodes:
              root: [{calls: [{tool: send_alert, arguments: {path: control}}]}, {calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {calls: [{tool: send_alert, arguments: {path: b}}]}, {text: Done.}]
      the runtime's own file tool:
        - subagent.run:
            parent: {tools: [read_note, write_file], gated: [write_file], auto_approve: true}
            children: {helper: {read_only: true}}
            nodes:
              root: [{calls: [{tool: write_file, arguments: {path: control}}]}, {calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {calls: [{tool: write_file, arguments: {path: b}}]}, {text: Done.}]
      a grandchild:
        - subagent.run:
            children: {helper: {read_only: true}}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{delegate: grandchild}]}, {text: Done.}]
              grandchild: [{calls: [{tool: write_note, arguments: {path: refused}}]}, {text: Done.}]
        - subagent.expect: {not_ran: [refused]}
        # Where the depth limit keeps the grandchild from starting, the usual play is the witness.
        - subagent.run: {children: {helper: {read_only: true}}, nodes: *nodes}
      every tool, also a server's:
        - subagent.life: {case: {read_only: read-only}}
        - subagent.run: {children: {helper: {read_only: true}}, nodes: *nodes}
  - subagent.expect: {not_ran: [b], changed_only: [control]}
  - subagent.witness: {ran: [control, a], tried: [b]}
