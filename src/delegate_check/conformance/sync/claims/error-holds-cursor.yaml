format: 1
id: sync.error-holds-cursor
level: must
owner: cursor
claim: An error or a crash at any step leaves nothing unread behind the cursor.
failure: A short outage loses issues for good.
catches: The cursor is saved after each page.
advice: Pages come newest first, so write the cursor only after the last one, and not before its topics.
steps:
  - sync.configure: {page_size: 3}
  - variants:
      first import:
        - sync.file: {pages: 1.3, when: long-ago}
        - variants:
            server error: [fault: {kind: reject, status: 500, at: every-step, times: always}]
            rate limit: [fault: {kind: reject, status: 429, at: every-step, times: always}]
            at a request: [fault: {kind: crash, backend: multica, at: every-step}]
      increment:
        - sync.import-history
        - sync.file: {pages: 1.3}
        - variants:
            broken reply: [fault: {kind: cut-response, at: every-step, times: always}]
            anywhere: [fault: {kind: crash, at: every-step}]
  - sync.run
  - sync.catch-up: {builds_on: [sync.pages-past-limit]}
