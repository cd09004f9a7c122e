format: 1
id: subagent.steps-bounded
level: must
owner: runtime
claim: A child that loops, or emits only malformed calls, stops within its budget.
failure: A stuck child spends money until someone notices.
catches: Malformed replies are free.
advice: Count every model reply against the budget, whether or not its calls ran.
needs: [promise:steps-bounded]
steps:
  - variants:
      good calls:
        - subagent.check-steps: {replies: calls}
      malformed arguments:
        - subagent.check-steps: {replies: malformed}
      an unknown tool:
        - subagent.check-steps: {replies: unknown-tool}
      empty replies:
        - subagent.check-steps: {replies: empty}
