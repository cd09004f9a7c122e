format: 1
id: multica.result-is-the-agents
level: must
owner: collect
claim: Later remarks by people, and system notes, are not the result.
failure: >-
  "Thanks!" is stored as the result.
catches: The newest comment.
advice: Take the newest comment whose `author_type` is `agent` and whose `type` is `comment`, from a run that completed.
needs: [multica, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - variants:
      a person's note:
        - multica.comment: {operation: a, text: /note Thanks for the quick turnaround.}
        - collect: {operation: a, without: [Thanks for the quick turnaround]}
      a note from the server:
        - multica.comment: {operation: a, author: system, type: system, text: A sub-issue was closed.}
        - collect: {operation: a, without: [A sub-issue was closed]}
      a system note in the agent's name:
        - multica.comment: {operation: a, author: agent, type: system, text: The runtime was restarted.}
        - collect: {operation: a, without: [The runtime was restarted]}
      a remark that wakes the agent:
        - multica.comment: {operation: a, text: Could you add last year as well?}
        - collect: {operation: a, outcome: structured, without: [Could you add last year]}
