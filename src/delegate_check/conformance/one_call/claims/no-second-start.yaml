format: 1
id: one_call.no-second-start
level: must
owner: call
claim: The call never starts again what may still be running, or was delivered.
failure: The work is done twice.
catches: A retry after a lost reply.
advice: After a lost reply or a timeout the first start may be at work. Find it or stop it before you start another.
steps:
  # An invariant counts the starts, in this and in every other scenario.
  - variants:
      plain: [dispatch: {operation: a}]  # A call that never starts any work proves nothing.
      reply lost: [fault: {kind: lose-response, when: create, optional: true}]
      reply cut: [fault: {kind: cut-response, when: create, optional: true}]
      502 from a proxy: [fault: {kind: proxy-error, when: create, status: 502, after: true, optional: true}]
      slow output: [fault: {kind: delay, when: message, at: 2, seconds: 3, optional: true}]
  - dispatch: {operation: a, outcome: any}
  - progress: {operation: a, optional: true}
  - finish: {operation: a, optional: true}
  - collect: {operation: a, outcome: sound}
