format: 1
id: subagent.skills-within-snapshot
level: must
owner: runtime
claim: A child's preloaded skills come from the conversation's snapshot.
failure: A child follows instructions that its conversation never had.
catches: The live catalogue.
advice: Intersect the requested skills with the parent's snapshot, and not with the live catalogue.
needs: [promise:skills-within-snapshot]
steps:
  - variants:
      a newer skill:
        - subagent.run:
            parent: {skills: [known]}
            children: {helper: {skills: [known, newer]}}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{text: Done.}]
        - subagent.expect: {never_saw: {helper: [text-of-newer-end]}}
        - subagent.witness: {saw: {helper: [text-of-known-end]}}
      many skills:
        - subagent.life: {case: {skills: many skills}}
