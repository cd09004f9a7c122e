format: 1
id: sync.error-holds-cursor
level: must
owner: cursor
claim: >-
  An error, a failed write or a crash at any step, an orderly stop or lost access leaves nothing unread behind the cursor,
  and is reported.
failure: A short outage loses issues for good.
catches: The cursor is saved after each page.
advice: >-
  Pages come newest first, so write the cursor only after the last one, and not before its topics. A page or a write
  that fails ends the sync with an error.
steps:
  - sync.configure: {page_size: 3}
  - variants:
      first import:
        - sync.file: {pages: 1.3, when: long-ago}
        - variants:
            server error: [fault: {kind: reject, status: 500, at: every-step, times: always}]
            rate limit: [fault: {kind: reject, status: 429, at: every-step, times: always}]
            a page that is not JSON: [fault: {kind: proxy-error, status: 200, at: every-step, times: always}]
            once: [fault: {kind: every, at: every-step}]
            at a request: [fault: {kind: crash, backend: multica, at: every-step}]
      an empty board:
        - fault: {kind: crash, at: every-step}
        - sync.run
        - heal
        - sync.file: {count: 2}
      increment:
        - sync.import-history
        - sync.file: {pages: 1.3}
        - variants:
            broken reply: [fault: {kind: cut-response, at: every-step, times: always}]
            a write: [fault: {kind: database-error, at: every-step, optional: true}]
      a crash anywhere:
        - sync.import-history
        - sync.file: {pages: 1.3}
        - fault: {kind: crash, at: every-step}
      outages: [sync.play-case: {group: outages}]
  - sync.run
  - sync.catch-up: {builds_on: [sync.pages-past-limit]}
