format: 1
id: subagent.transcript-kept
level: must
owner: runtime
claim: A child's transcript can be read afterwards.
failure: Nobody can find out what a child did.
catches: Thrown away.
advice: Store each run's messages under a key of its own, also when the run fails.
needs: [promise:transcript-kept, transcripts]
steps:
  - subagent.run:
      nodes:
        root: [{calls: [{delegate: first}]}, {calls: [{delegate: second, agent: first}]}, {text: Done.}]
        first: [{calls: [{tool: read_note, arguments: {path: a}}]}, {text: answer-of-first}]
        second: [{calls: [{tool: read_note, arguments: {path: b}}]}, {text: answer-of-second}]
  - subagent.witness: {finished: [first, second], ran: [a, b]}
  - subagent.check-transcripts: {hold: [contents-of-a-end, answer-of-first, contents-of-b-end, answer-of-second]}
