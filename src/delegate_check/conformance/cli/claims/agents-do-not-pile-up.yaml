format: 1
id: cli.agents-do-not-pile-up
level: must
owner: call
claim: >-
  Calls do not each leave an agent running, whether they answer, fail, are refused or time out at their start. An agent
  may be kept for a `session`, or in a pool.
failure: Hundreds of idle agents use up the machine's memory.
catches: A start that timed out is forgotten, and not stopped.
advice: Stop the agent in a `finally` that begins right after its start. One that hangs must be killed.
needs: [cli, one_call]
steps:
  - variants:
      answers: [cli.calls-in-a-row: {each: answers}]
      failures: [cli.calls-in-a-row: {each: fails}]
      refused starts: [cli.calls-in-a-row: {each: is-refused}]
      starts that hang: [cli.calls-in-a-row: {each: hangs-at-start}]
