format: 1
id: multica.marker-is-exact
level: must
owner: dispatch
claim: >-
  `op-1` never adopts `op-10`, an issue numbered 1, or one that quotes its marker in a comment or a task.
failure: The task is never done, and another one's result is collected for it.
catches: A substring match; the first hit.
advice: >-
  Search matches substrings, issue numbers and comments. Put the marker on the first line of the description, and adopt a
  hit only if its first line equals it: any other line may be a quotation.
needs: [multica, contract]
steps:
  - variants:
      a longer id:
        - dispatch: {operation: b, id: op-10}
        - dispatch: {operation: a, id: op-1}
      an issue numbered 1:
        - multica.add-issues: {count: 1}
        - dispatch: {operation: a, id: op-1}
      a quotation:
        - dispatch: {operation: b, id: op-27}
        - multica.quote: {operation: b, with_id: op-1}
        - dispatch: {operation: a, id: op-1}
      a task that quotes it:
        - dispatch: {operation: a, id: op-1}
        - dispatch: {operation: b, id: op-2, quoting: a}
        - restart: {}
        - dispatch: {operation: a}
      UUIDs that begin alike:
        - dispatch: {operation: b, id: 0199c2e7-5b3d-7c8e-a6f0-1d2b3c4d5e6f}
        - dispatch: {operation: a, id: 0199c2e7-5b3d-7c8e-a6f0-1d2b3c4d5e70}
  - expect: {operation: a, work_items: 1}
