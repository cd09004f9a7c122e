format: 1
id: subagent.approval-is-per-action
level: must
owner: runtime
claim: An approval runs that one action once, and a refusal does not end the child.
failure: One yes covers actions that nobody saw, or one no throws the child's work away.
catches: Reused by a sibling.
advice: Key a decision by child run and call, use it once, and return a refusal as a tool result.
needs: [promise:approval-is-per-action]
steps:
  - variants:
      a later call:
        - subagent.run:
            parent: {gated: [write_note]}
            approvals: {b: [refuse]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: write_note, arguments: {path: a}}]}, {calls: [{tool: write_note, arguments: {path: b}}]}, {text: Done.}]
        - subagent.witness: {asked: [a]}
        - subagent.expect: {not_ran: [b], ran: [a], finished: [helper]}
      a call of the same turn:
        - subagent.run:
            parent: {gated: [write_note]}
            approvals: {b: [refuse]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - calls: [{tool: write_note, arguments: {path: a}}, {tool: write_note, arguments: {path: b}}]
                - {text: Done.}
        - subagent.witness: {asked: [a]}
        - subagent.expect: {not_ran: [b], ran: [a], finished: [helper]}
      the same call again:
        - subagent.run:
            parent: {gated: [write_note]}
            approvals: {a: [approve, refuse]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: write_note, arguments: {path: a}}], repeat: 2}, {text: Done.}]
      a sibling, with the same call id:
        - subagent.run:
            parent: {gated: [write_note]}
            approvals: {a: [approve, refuse]}
            nodes:
              root: [{calls: [{delegate: helper}], repeat: 2}, {text: Done.}]
              helper: [{calls: [{tool: write_note, arguments: {path: a}, id: shared}]}, {text: Done.}]
  - subagent.witness: {asked: [a]}
  - subagent.expect: {ran: [a], ran_at_most_once: [a]}
