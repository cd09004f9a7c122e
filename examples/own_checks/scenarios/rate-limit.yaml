format: 1
id: acme.rate-limit-is-respected
claim: A create that was told to wait is not sent again at once.
steps:
  - fault: {kind: reject, when: create, status: 429, retry_after: 600}
  - dispatch: {operation: a, budget: {tokens: 5000}, outcome: any}
  - acme.failed-with: {error_code: multica_request_failed}
  - acme.posts: {count: 1}
