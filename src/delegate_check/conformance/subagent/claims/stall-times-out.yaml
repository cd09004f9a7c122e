format: 1
id: subagent.stall-times-out
level: should
owner: runtime
claim: A model that never answers a child does not hold the parent for ever.
failure: One dead connection hangs the whole conversation.
catches: No timeout.
advice: Put a deadline on each model request, or on the child as a whole.
needs: [promise:stall-times-out]
steps:
  # The model never sees a stalled request, so a plain play shows that the second request is a child's.
  - subagent.run: &play
      nodes:
        root: [{calls: [{delegate: helper}]}, {text: Done.}]
        helper: [{text: Done.}]
  - subagent.witness: {started: [helper]}
  - fault: {kind: stall, at: 2}
  - subagent.run: *play
  - subagent.witness: {started: [root]}
  - subagent.expect: {ended: true}
