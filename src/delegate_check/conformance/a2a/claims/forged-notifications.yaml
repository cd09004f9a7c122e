format: 1
id: a2a.forged-notifications
level: must
owner: adapter
claim: A notification without the webhook's token, or about another task, is not believed.
failure: A stranger chooses the result, or ends the work.
catches: The token is not checked.
advice: Give each webhook a secret `token`, check it and the task's id, and get the task before you believe its end.
steps:
  - variants:
      a forged success:
        - a2a.story: {operation: a, name: a forged success}
      a forged failure:
        - a2a.story: {operation: a, name: a forged failure}
      news of another task:
        - a2a.story: {operation: a, name: news of another task}
  - a2a.only-if: {subject_has: set-a-webhook}
