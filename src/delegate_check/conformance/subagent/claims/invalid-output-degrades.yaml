format: 1
id: subagent.invalid-output-degrades
level: must
owner: runtime
claim: Invalid structured output becomes a success with a clipped summary.
failure: Finished work is thrown away for the shape of its report.
catches: A failure.
advice: When the result does not parse, use the start of the child's last message as the summary.
needs: [promise:invalid-output-degrades, failure_code]
steps:
  - variants:
      prose:
        - subagent.check-invalid-output: {}
      unfinished JSON:
        - subagent.check-invalid-output: {begins: '{"summary": "'}
