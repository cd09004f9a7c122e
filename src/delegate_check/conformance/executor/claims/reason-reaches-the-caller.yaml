format: 1
id: executor.reason-reaches-the-caller
level: should
owner: collect
claim: The reason for which the work failed, or the question that it waits on, is in what collect raises or returns.
failure: A person sees only "failed" or "not ready", and cannot tell what to do.
catches: A failure with a code and no words.
advice: Put the remote's own words into the exception's message, or into the result's `summary`.
needs: [backend]
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - variants:
      a failure: [expect-reason: {operation: a, of: failure}]
      a question: [expect-reason: {operation: a, of: question}]
