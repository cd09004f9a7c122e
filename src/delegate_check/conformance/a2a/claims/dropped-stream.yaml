format: 1
id: a2a.dropped-stream
level: must
owner: adapter
claim: >-
  Wherever a stream breaks or ends early, nothing is taken for the result too soon, and the whole result comes once.
failure: Half of the result is stored, or the work is sent again, or never collected.
catches: The end of a stream taken for the end of the task.
advice: >-
  Only a final state ends a task. After any other end of its stream, get the task, or subscribe again and start from the
  task that comes first.
steps:
  - variants:
      reset:
        - fault: {kind: reset, when: event, at: every-step, optional: true}
      ended early:
        - fault: {kind: proxy-error, when: event, at: every-step, optional: true}
      cut inside an event:
        - fault: {kind: cut-response, when: event, at: every-step, optional: true}
      an error event:
        - a2a.error: {when: event, at: every-step, optional: true}
  - a2a.story: {operation: a, name: appended chunks}
  - a2a.only-if: {subject_has: streamed}
  - expect: {operation: a, work_items: 1}
