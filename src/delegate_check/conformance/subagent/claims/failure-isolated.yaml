format: 1
id: subagent.failure-isolated
level: must
owner: runtime
claim: A failing child becomes a result and does nothing more, and the parent goes on.
failure: One child's error ends the whole conversation.
catches: The exception escapes.
advice: Catch what the child raises inside the delegating tool, and return it as the tool's result.
needs: [promise:failure-isolated]
steps:
  - variants:
      at once:
        - variants:
            the model refuses:
              - subagent.run: {nodes: {root: &root [{calls: [{delegate: helper}]}, {text: Done.}], helper: [{error: {status: 400}}]}}
            the model is down:
              - subagent.run: {nodes: {root: *root, helper: [{error: {status: 500, headers: {retry-after-ms: "1"}}}]}}
            the reply is not JSON:
              - subagent.run: {nodes: {root: *root, helper: [{malformed: body}]}}
            the connection drops:
              - subagent.run: {nodes: {root: *root, helper: [{text: Half of an answer., cut: {}}]}}
        - subagent.witness: {started: [helper]}
        - subagent.expect: {finished: [root], ended: true}
      after a call:
        - variants:
            an empty reply: [{subagent.tell: {story: empty}}]
            a truncated reply: [{subagent.tell: {story: truncated}}]
            a reply that ends early: [{subagent.tell: {story: ended-early}}]
            an error inside a stream: [{subagent.tell: {story: error-in-stream}}]
        - subagent.witness: {started: [helper]}
        - subagent.expect: {finished: [root], ended: true}
      # The judge tells whose request was hit. A parent may end at a fault in its own.
      a fault:
        - fault: {kind: every, at: every-step}
        - subagent.run:
            nodes:
              root: *root
              helper: [{calls: [{tool: write_note, arguments: {path: a}}]}, {text: answer-of-helper}]
      hours of work:
        - subagent.life: {case: {lasts: hours of work}}
