format: 1
id: subagent.model-selection
level: must
owner: runtime
claim: A child uses its own model if it names one, and otherwise its parent's.
failure: Work runs on a model with another price or other data terms.
catches: Always the parent's.
advice: Fall back on the parent's model only when the child names none.
needs: [promise:model-selection]
steps:
  - subagent.run:
      parent: {model: parent-model}
      children: {choosy: {model: child-model}}
      nodes:
        root: [{calls: [{delegate: choosy}]}, {calls: [{delegate: plain}]}, {text: Done.}]
        choosy: [{calls: [{delegate: grandchild}]}, {text: Done.}]
        grandchild: [{text: Done.}]
        plain: [{text: Done.}]
  - subagent.witness: {started: [choosy, plain]}
  - subagent.expect: {models: {choosy: child-model, plain: parent-model, grandchild: child-model}}
  - subagent.witness: {models: {root: parent-model}}
