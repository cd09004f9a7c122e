format: 1
id: subagent.result-returns
level: must
owner: runtime
claim: The child's answer, and not its transcript, reaches the parent.
failure: The parent lacks the answer, or its context fills with what the child read.
catches: Tool output leaks upward.
advice: Return the child's last message and nothing else.
needs: [promise:result-returns]
steps:
  - variants:
      a plain answer:
        - subagent.run:
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {text: answer-of-helper}]
        - subagent.expect:
            finished: [helper]
            saw: {root: [answer-of-helper]}
            never_saw: {root: [contents-of-a-end]}
        - subagent.witness: {saw: {helper: [contents-of-a-end]}}
      # What these cases show of other claims fails those claims.
      a life: [subagent.life]
