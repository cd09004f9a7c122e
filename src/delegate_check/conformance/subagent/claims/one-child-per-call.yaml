format: 1
id: subagent.one-child-per-call
level: must
owner: runtime
claim: A delegating call that is repeated, with its id, starts no second child.
failure: The work and its side effects happen twice.
catches: No durable identity.
advice: Key a child by its parent's run and the call's id, and give a repeat the first result.
needs: [promise:one-child-per-call]
steps:
  - variants:
      in a later turn:
        - subagent.run:
            nodes:
              root:
                - {calls: [{delegate: control}]}
                - {calls: [{delegate: helper, agent: control, id: repeated}], repeat: 2}
                - {text: Done.}
              control: [{text: Done.}]
              helper: [{text: Done.}]
      in the same turn:
        - subagent.run:
            nodes:
              root:
                - {calls: [{delegate: control}]}
                - calls: [&call {delegate: helper, agent: control, id: repeated}, *call]
                - {text: Done.}
              control: [{text: Done.}]
              helper: [{text: Done., delay_seconds: 1}]
  - subagent.expect: {requests_at_most: {helper: 1}}
  - subagent.witness: {finished: [control, helper, root]}
