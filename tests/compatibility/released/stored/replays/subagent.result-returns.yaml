# Written by delegate-check, which removes this file once it is stale, unless you edit or move it. 205ddf519655
format: 1
id: subagent.result-returns
level: must
claim: The child's answer, and not its transcript, reaches the parent.
failure: The parent lacks the answer, or its context fills with what the child read.
owner: runtime
advice: Return the child's last message and nothing else.
needs: [promise:result-returns]
catches: Tool output leaks upward.
subject: agents.py:subject
runtime: simulated
seed: 0
steps:
  - subagent.run:
      nodes:
        root:
          - calls:
              - {delegate: helper}
          - {text: Done.}
        helper:
          - calls:
              - tool: read_note
                arguments: {path: a}
          - {text: answer-of-helper}
  - subagent.expect:
      finished: [helper]
      saw:
        root: [answer-of-helper]
      never_saw:
        root: [contents-of-a-end]
  - subagent.witness:
      saw:
        helper: [contents-of-a-end]
