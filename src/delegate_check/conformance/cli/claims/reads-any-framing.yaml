format: 1
id: cli.reads-any-framing
level: must
owner: transport
claim: >-
  The answer arrives although a line is split across reads or in mid-character, two lines come in one read, a line is
  300 KB long, or standard error is flooded.
failure: A delivered answer is lost or garbled, or both processes wait for each other.
catches: Each read is taken for one line.
advice: >-
  Buffer bytes until `\n`, and decode afterwards. Raise the `limit` of an asyncio stream. Read standard error while you
  read standard output, or send it to a file.
needs: [cli]
steps:
  - variants:
      a line in two reads: [fault: {kind: split-line, at: every-step}]
      two lines in one read: [fault: {kind: join-lines, times: always}]
      very long lines: [fault: {kind: long-line, times: always}]
      a flood on standard error: [fault: {kind: flood}]
  - dispatch: {operation: a}
  - progress: {operation: a}
  - finish: {operation: a, result: "Findings: 收入 rose by 4.2% 📈"}
  - collect: {operation: a}
