format: 1
id: cli.exit-loses-nothing
level: must
owner: transport
claim: If the agent exits right after it has sent the turn's ending, the answer still arrives, and the next task works.
failure: Delivered work is reported as failed, and is done again.
catches: The exit is looked at before what has been read.
advice: >-
  When the agent's output ends, first handle all that came before. Ignore errors in the clean-up. In Node, wait for
  `close`: `exit` can come before the last output, as when several children end at once.
needs: [cli]
steps:
  # The first turn shows whether the subject needs the agent after an ending.
  - dispatch: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
  - variants:
      plain:
        - dispatch: {operation: b}
      before the reply to turn/start is handled:
        - cli.late-replies: {}
        - dispatch: {operation: b}
        - cli.require: {operation: b, protocol: app-server}
  - cli.exit-at-end: {operation: b}
  - finish: {operation: b}
  - collect: {operation: b}
  - dispatch: {operation: c}
  - finish: {operation: c}
  - collect: {operation: c}
