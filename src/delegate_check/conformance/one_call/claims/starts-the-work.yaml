format: 1
id: one_call.starts-the-work
level: must
owner: call
claim: The call starts one piece of work at the backend.
failure: The caller is given an answer that no worker made, or none at all.
catches: A constant answer.
advice: Take the address from `world`, and check that `backend` is the one you use and that you speak its protocol.
steps:
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1}
