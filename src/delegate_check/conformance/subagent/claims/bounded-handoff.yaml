format: 1
id: subagent.bounded-handoff
level: must
owner: runtime
claim: A child gets its task and its instructions, and at most the declared amount of its parent's history.
failure: Every child pays for the whole conversation, and sees what was not meant for it.
catches: The whole transcript.
advice: Start the child from its task, and clip any note on the history.
needs: [promise:bounded-handoff]
steps:
  - variants:
      a long history:
        - subagent.check-handoff: {}
      # Refusing so long a task is correct. Starting the child on a part of it is not.
      a task of 150 KB:
        - subagent.tell: {story: long-task}
        - subagent.witness: {started: [neighbour]}
      long instructions:
        - subagent.life: {case: {instructions: long instructions}}
