format: 1
id: a2a.duplicate-notifications
level: must
owner: adapter
claim: Notifications that arrive twice change nothing.
failure: Each chunk of the result is stored twice.
catches: Every notification applied.
advice: Take a notification only as a reason to get the task.
steps:
  - a2a.story: {operation: a, name: notifications arrive twice}
  - a2a.only-if: {subject_has: set-a-webhook}
