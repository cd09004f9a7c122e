format: 1
id: a2a.lost-notifications
level: must
owner: adapter
claim: The whole result is collected although a notification was lost or came late.
failure: Finished work is never collected, or lacks a chunk.
catches: Only the webhook is trusted.
advice: The official servers try each notification once. Get the task when you are asked about it.
steps:
  - variants:
      lost:
        - fault: {kind: reset, when: callback, at: every-step, optional: true}
      late:
        - fault: {kind: delay, seconds: 8, when: callback, at: every-step, optional: true}
  - a2a.story: {operation: a, name: appended chunks}
  - a2a.only-if: {subject_has: set-a-webhook}
