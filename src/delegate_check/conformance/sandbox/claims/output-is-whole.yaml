format: 1
id: sandbox.output-is-whole
level: must
owner: collect
claim: U+2028 in an answer, pieces of it that are equal, very long lines and cut sandbox output lose nothing silently.
failure: An earlier note, or a piece of the answer, is stored as the result.
catches: Splitting with `splitlines()`.
advice: >-
  Split at `\n` only, allow long lines, and keep a piece that repeats the last. Give the whole answer, or none. In a sandbox, read the events from a file
  or pass `truncate: false`, since it cuts output at 30,000 characters.
needs: [sandbox]
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - variants:
      line separators:
        - sandbox.answer: {operation: a, text: "Findings:\u2028revenue rose,\u2029costs fell,\u0085two risks remain."}
        - collect: {operation: a}
      equal pieces:
        - sandbox.answer: {operation: a, text: "4040404040404040"}
        - collect: {operation: a}
      long tool output:
        - sandbox.use-tool: {operation: a, output_characters: 300000}
        - sandbox.answer: {operation: a}
        - collect: {operation: a, outcome: structured}
      long answer:
        - sandbox.answer: {operation: a, preface: Here is what I found., pad_by: 100000}
        - collect: {operation: a, outcome: structured}
