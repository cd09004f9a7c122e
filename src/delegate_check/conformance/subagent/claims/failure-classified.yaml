format: 1
id: subagent.failure-classified
level: must
owner: runtime
claim: A timeout, a network fault, a rate limit, a refused permission, an interruption and the rest get distinct codes.
failure: The parent cannot tell what is worth trying again.
catches: One code for all.
advice: >-
  Map the error's type or status to a code, and put the code in the child's result. Here a timeout is HTTP 408, a
  network fault a cut reply, a rate limit 429, a refused permission 403, an interruption 499 and the rest 400.
needs: [promise:failure-classified, failure_code]
steps:
  - variants:
      six causes:
        - subagent.check-failure-codes: {}
      after some work:
        - subagent.life: {case: {state: refused}}
