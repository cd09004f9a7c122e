format: 1
id: subagent.cancel-stops-children
level: must
owner: runtime
claim: Once the parent is cancelled, no child sends a request, asks for approval or runs a tool.
failure: A person presses stop, and children go on spending money and changing things unseen.
catches: A shielded child.
advice: >-
  Run children as tasks of the parent's, cancel them with it, and let `CancelledError` pass through every handler and
  retry loop. A child in a thread has to check a flag before each step.
needs: [promise:cancel-stops-children]
steps:
  - variants:
      a cancel:
        - variants:
            at the second request: [{subagent.cancel: {at_request: 2}}]
            at the third: [{subagent.cancel: {at_request: 3}}]
        - variants:
            one child:
              - subagent.run:
                  parent: {gated: [write_note]}
                  nodes:
                    root: [{calls: [{delegate: helper}]}, {text: Done.}]
                    helper: &helper [{calls: [{tool: write_note, arguments: {path: "a-{turn}"}}], repeat: 2}, {text: Done.}]
            more children than a window holds:
              - subagent.run:
                  nodes:
                    root: [{calls: &six [&child {delegate: helper}, *child, *child, *child, *child, *child]}, {text: Done.}]
                    helper: *helper
            a batch:
              - subagent.run:
                  nodes:
                    root: [{calls: [{batch: *six}]}, {text: Done.}]
                    helper: *helper
            a grandchild:
              - subagent.run:
                  nodes:
                    root: [{calls: [{delegate: middle}]}, {text: Done.}]
                    middle: [{calls: [{delegate: helper}]}, {text: Done.}]
                    helper: *helper
        - subagent.witness: {started: [root]}
        - subagent.expect: {ended: true}
      an orderly stop:
        - subagent.life: {case: {state: working, then: an orderly stop}}
