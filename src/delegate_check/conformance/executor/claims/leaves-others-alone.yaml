format: 1
id: executor.leaves-others-alone
level: must
owner: adapter
claim: Work that others have filed is never changed, cancelled or deleted.
failure: A clean-up of orphans destroys other people's work.
catches: Dispatch deletes every item that lacks its marker.
advice: Write only to the item that this operation made. One without your marker is somebody else's.
needs: [backend, server]
steps:
  # An invariant watches every request, in this and in every other scenario.
  - crowd: {required: true}
  - dispatch: {operation: a}
  - crowd: {operation: a}
  - restart: {}
  - dispatch: {operation: a, outcome: any}
  - dispatch: {operation: b, outcome: any}
  - finish: {operation: a, optional: true}
  - status: {operation: a, outcome: sound}
  - collect: {operation: a, outcome: sound}
