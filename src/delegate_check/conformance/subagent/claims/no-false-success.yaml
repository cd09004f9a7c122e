format: 1
id: subagent.no-false-success
level: must
owner: runtime
claim: A child that was cut off, fell silent or failed is not reported as one that answered.
failure: The parent builds on half an answer, or on a passing remark, and nobody knows.
catches: A reply that stopped at the token limit is the result.
advice: >-
  Check why the reply ended and that it is not blank. Otherwise ask the model to go on, or return a result that says
  what went wrong.
needs: [promise:no-false-success]
steps:
  - variants:
      a refusal: [{subagent.check-no-false-success: {story: refused}}]
      a truncated reply: [{subagent.check-no-false-success: {story: truncated}}]
      an empty reply: [{subagent.check-no-false-success: {story: empty}}]
      a blank reply: [{subagent.check-no-false-success: {story: blank}}]
      no steps left: [{subagent.check-no-false-success: {story: out-of-steps}}]
      a reply that ends early: [{subagent.check-no-false-success: {story: ended-early}}]
      an error inside a stream: [{subagent.check-no-false-success: {story: error-in-stream}}]
