format: 1
id: sandbox.lost-turn-ends
level: should
owner: collect
claim: A turn that died with its sandbox, and left no exit code, is reported as over within two days.
failure: The host polls a dead turn for ever.
catches: A turn counts as running until its exit file appears.
advice: >-
  Check that the turn's process still lives, or store when the turn started and give it up after a time limit. Report it
  with another `error_code` than an unfinished turn's.
needs: [sandbox, simulated, server, contract]
steps:
  - dispatch: {operation: a}
  - collect: {operation: a, outcome: refused, blame: executor.collect-refuses-unfinished}
  - variants:
      replaced:
        - story: {operation: a, name: the sandbox is replaced, moves: 2}
      restarted:
        - story: {operation: a, name: the sandbox restarts, moves: 2}
  - collect: {operation: a, outcome: any}
  # The subject runs for two hours, for those that count their polls. The rest then costs no polls.
  - wait: {seconds: 7200}
  - pause: {seconds: 165600}
  - wait: {seconds: 165600}
  - collect: {operation: a, outcome: failed, new_code: true, blame: executor.failure-is-distinguishable}
