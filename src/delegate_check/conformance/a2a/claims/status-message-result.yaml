format: 1
id: a2a.status-message-result
level: must
owner: collect
claim: A result that is only in the final status message is returned whole. A remark or an old note is not taken for it.
failure: The result is lost, or a progress note is stored in its place.
catches: Only artifacts are read.
advice: >-
  Return the artifacts. If there are none, return every part of `status.message`. Leave the history alone. Section 3.7
  of the specification discourages results in messages, but does not forbid them, so a client has to cope with them.
steps:
  - variants:
      result in the status message:
        - a2a.story: {operation: a, name: result in the status message}
      status message of two parts:
        - a2a.story: {operation: a, name: status message of two parts}
      an artifact and a closing remark:
        - a2a.story: {operation: a, name: an artifact and a closing remark}
      only a progress note:
        - a2a.story: {operation: a, name: only a progress note}
