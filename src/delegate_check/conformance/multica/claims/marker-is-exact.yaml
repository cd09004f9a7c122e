format: 1
id: multica.marker-is-exact
level: must
owner: dispatch
claim: >-
  `op-1` never adopts `op-10`, an issue numbered 1, or one that quotes it in a comment.
failure: The task is never done, and another one's result is collected for it.
catches: A substring match; the first hit.
advice: >-
  Search matches substrings, issue numbers and comments. Adopt a hit only if a whole line of its description equals
  the marker.
needs: [multica]
steps:
  - variants:
      a longer id:
        - dispatch: {operation: b, id: op-10}
      an issue numbered 1:
        - multica.add-issues: {count: 1}
      a quotation:
        - dispatch: {operation: b, id: op-27}
        - multica.quote: {operation: b, with_id: op-1}
  - dispatch: {operation: a, id: op-1}
  - expect: {operation: a, work_items: 1}
