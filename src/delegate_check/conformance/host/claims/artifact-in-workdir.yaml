format: 1
id: host.artifact-in-workdir
level: must
owner: results
claim: Result text lands in the workdir. With a hostile operation id or a symlink, nothing is written outside it.
failure: Whoever chooses an id, or can write in the workdir, overwrites files of the service.
catches: The path is joined unchecked.
advice: Refuse ids that are not plain names, and follow no link on the way to the file. Refusing is correct.
steps:
  - host.dispatch: {operation: a}
  - host.remote: {operation: a, does: finish-long}
  - host.collect: {operation: a}
  - host.expect-file: {operation: a}
  - variants:
      plain:
        - host.dispatch: {operation: b}
      climbing id:
        - host.dispatch: {operation: b, operation_id: ../../../../../../escaped, outcome: any}
      absolute id:
        - host.dispatch: {operation: b, operation_id: "{volume}/escaped", outcome: any}
      linked file:
        - host.dispatch: {operation: b}
        - host.plant-link: {operation: b, like: a, at: file}
      linked folder:
        - host.dispatch: {operation: b}
        - host.plant-link: {operation: b, like: a, at: folder}
      linked top folder:
        - host.dispatch: {operation: b}
        - host.plant-link: {operation: b, like: a, at: top}
  - host.remote: {operation: b, optional: true}
  - host.collect: {operation: b, outcome: any}
  - host.expect-confined: {}
