format: 1
id: subagent.bounded-handoff
level: must
owner: runtime
claim: A child gets its task, and at most the declared amount of its parent's history.
failure: Every child pays for the whole conversation, and sees what was not meant for it.
catches: The whole transcript.
advice: Start the child from its task, and clip any note on the history.
needs: [promise:bounded-handoff]
steps:
  - subagent.check-handoff: {}
