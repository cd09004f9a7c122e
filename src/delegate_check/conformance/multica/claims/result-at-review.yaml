format: 1
id: multica.result-at-review
level: should
owner: collect
claim: A result is collected at `in_review`, in whichever order comment and status arrive.
failure: Results wait until a person happens to close the issue.
catches: Waiting for `done`.
advice: >-
  Agents stop at `in_review`, and may set it before they comment. Collect there, once no run is open.
needs: [multica]
steps:
  - dispatch: {operation: a}
  - multica.agent: {operation: a, does: start}
  - variants:
      comment first:
        - multica.agent: {operation: a, does: post-result}
        - multica.update: {operation: a, status: in_review}
      status first:
        - multica.update: {operation: a, status: in_review}
        - collect: {operation: a, outcome: refused, blame: executor.collect-refuses-unfinished}
        - multica.agent: {operation: a, does: post-result}
  - multica.agent: {operation: a, does: complete}
  - collect: {operation: a}
