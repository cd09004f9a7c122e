format: 1
id: sandbox.usage-is-per-turn
level: should
owner: collect
claim: >-
  Usage covers the delegated turn: all its steps, and no earlier turn.
failure: Budgets and bills are too low, or count earlier turns again.
catches: The last step only; the thread's total.
advice: Add up opencode's steps. codex reports the whole thread's total, so subtract the previous turn's.
needs: [sandbox, contract]
steps:
  - dispatch: {operation: a}
  - sandbox.use-tool: {operation: a, input_tokens: 1100, cached_tokens: 400, output_tokens: 70}
  - sandbox.answer: {operation: a, input_tokens: 2300, output_tokens: 110}
  - sandbox.expect-usage: {operation: a}
  - sandbox.follow-up: {operation: later, of: a}
  - sandbox.use-tool: {operation: later, input_tokens: 4700, output_tokens: 130}
  - sandbox.answer: {operation: later, input_tokens: 5900, output_tokens: 190}
  - sandbox.expect-usage: {operation: later}
