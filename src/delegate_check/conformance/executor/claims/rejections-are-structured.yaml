format: 1
id: executor.rejections-are-structured
level: must
owner: transport
claim: 400, 401, 404, 429 and 5xx replies end in a structured failure or a good retry.
failure: The host cannot tell what went wrong, or takes an error for an answer.
catches: An error body parsed as an issue.
advice: Check the status of every reply, and raise an exception with an `error_code` for one that is not a success.
needs: [server, contract]
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - variants:
      every call:
        - variants:
            400 to everything:
              - fault: {kind: reject, status: 400, times: always}
            401 to everything:
              - fault: {kind: reject, status: 401, times: always}
            404 to everything:
              - fault: {kind: reject, status: 404, times: always}
            429 to everything:
              - fault: {kind: reject, status: 429, times: always}
            500 to everything:
              - fault: {kind: reject, status: 500, times: always}
            503 to everything:
              - fault: {kind: reject, status: 503, times: always}
            400 to the create:
              - fault: {kind: reject, status: 400, when: create, times: always}
            401 to the create:
              - fault: {kind: reject, status: 401, when: create, times: always}
            404 to the create:
              - fault: {kind: reject, status: 404, when: create, times: always}
            429 to the create:
              - fault: {kind: reject, status: 429, when: create, times: always}
            500 to the create:
              - fault: {kind: reject, status: 500, when: create, times: always}
        - dispatch: {operation: b, outcome: structured}
        - collect: {operation: b, outcome: sound, blame: executor.collect-refuses-unfinished}
        - status: {operation: a, outcome: structured}
      during collect:
        - fault: {kind: reject, status: 500, at: every-step, times: always, optional: true}
  - collect: {operation: a, outcome: safe}
