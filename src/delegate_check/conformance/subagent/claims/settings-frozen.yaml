format: 1
id: subagent.settings-frozen
level: must
owner: runtime
claim: Edits made after a child was queued do not reach it.
failure: A child runs with tools or instructions that nobody chose for this run.
catches: Settings read late.
advice: Copy the settings when the child is asked for, before it waits for a slot.
needs: [promise:settings-frozen]
steps:
  - subagent.check-frozen-settings: {}
