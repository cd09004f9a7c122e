format: 1
id: host.collect-once
level: must
owner: collect
claim: A record that has ended stays as it ended, and is not collected again.
failure: A result that someone has already used changes under them.
catches: A second collect overwrites the first.
advice: Claim a record for collecting only from `dispatched`. Afterwards, return what is stored or refuse.
steps:
  - variants:
      reclaimed:
        - host.dispatch: {operation: a, backend: immediate}
        - host.remote: {operation: a}
        - host.collect: {operation: a}
        - host.remember: {}
        - host.remote: {operation: a}
        - host.collect: {operation: a, outcome: any, worker: second}
        - host.repeat-dispatch: {operation: a}
        - host.wait-out-lease: {}
        - host.converge: {optional: true}
        - host.collect: {operation: a, outcome: any}
        - host.expect-unchanged: {after: a second collect and a repeated dispatch}
      failed:
        - host.play-case: {case: {work: failed, event: the remote going on after the end}}
