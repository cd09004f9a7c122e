format: 1
id: subagent.depth-bounded
level: must
owner: runtime
claim: At the depth limit, delegation is neither offered nor callable.
failure: Children start children without end.
catches: Hidden but callable.
advice: Build the deepest child without the delegating tools. Hiding them from the model is not enough.
needs: [promise:depth-bounded]
steps:
  - variants:
      one call:
        - subagent.check-depth: {through: call}
      a batch:
        - subagent.check-depth: {through: batch}
