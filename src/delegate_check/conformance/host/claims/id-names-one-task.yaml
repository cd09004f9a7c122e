format: 1
id: host.id-names-one-task
level: must
owner: dispatch
claim: A used operation id is not accepted for another task, or from another project.
failure: The second task never runs, and its caller gets the result of the first.
catches: Any repeat of an id is taken for a retry.
advice: When the id is taken, compare the stored project, executor and task with the request, and refuse if they differ.
steps:
  - host.dispatch: {operation: a}
  - variants:
      another task: [host.reuse-id: {operation: a}]
      another project: [host.reuse-id: {operation: a, project: other}]
      after its end:
        - host.remote: {operation: a}
        - host.collect: {operation: a}
        - host.reuse-id: {operation: a}
