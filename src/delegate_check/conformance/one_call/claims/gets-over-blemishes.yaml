format: 1
id: one_call.gets-over-blemishes
level: must
owner: call
claim: A run with a failed tool, a retry, a warning or a stray line still gives its answer.
failure: Delivered work is reported as failed, and is done again.
catches: A line that is not JSON is fatal.
advice: Judge the work by how it ends. Skip lines and events that you do not know.
steps:
  - dispatch: {operation: a}
  - progress: {operation: a}
  - one_call.blemish: {operation: a}
  - finish: {operation: a}
  - collect: {operation: a}
