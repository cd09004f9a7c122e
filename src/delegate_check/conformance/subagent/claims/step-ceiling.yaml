format: 1
id: subagent.step-ceiling
level: should
owner: runtime
claim: The model cannot raise a child's budget past the declared ceiling.
failure: The bound on steps is whatever the model writes.
catches: A budget of 200 steps is granted.
advice: Clamp or refuse the budget that the delegating call asks for.
needs: [promise:step-ceiling, steps_argument]
steps:
  - subagent.check-step-ceiling: {}
