format: 1
id: one_call.starts-the-work
level: must
owner: call
claim: The call starts one piece of work at the backend.
failure: The caller is given an answer that no worker made, or none at all.
catches: A constant answer.
advice: Hand the task to the backend that `world` names.
steps:
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1}
