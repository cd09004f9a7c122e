format: 1
id: subagent.approval-not-added
level: must
owner: runtime
claim: What needs no approval in the parent needs none in the child.
failure: People are asked about harmless actions, or an unattended run stalls.
catches: Gating everything.
advice: Pass the parent's gate down unchanged, and its approval mode with it.
needs: [promise:approval-not-added]
steps:
  - variants:
      ungated tools:
        - subagent.run: &usual
            parent: {gated: [write_note]}
            nodes:
              root: [{calls: [{tool: write_note, arguments: {path: control}}]}, {calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {calls: [{tool: send_alert, arguments: {path: b}}]}, {text: Done.}]
        - subagent.witness: {asked: [control]}
      parent approves everything:
        - subagent.run:
            parent: {gated: [write_note], auto_approve: true}
            nodes:
              root: [{calls: [{tool: write_note, arguments: {path: control}}]}, {calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {calls: [{tool: write_note, arguments: {path: b}}]}, {text: Done.}]
        - subagent.witness: {ran: [control], not_asked: [control]}
      child would like a gate:
        - subagent.life: {case: {gated: a gate of its own}}
        - subagent.run: *usual
  - subagent.expect: {not_asked: [a, b]}
  - subagent.witness: {allowed: [a, b], tried: [b]}
