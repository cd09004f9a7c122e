format: 1
id: a2a.works-or-declines
level: must
owner: adapter
claim: On a server that lacks something optional, the adapter either makes no task, or works and makes no duplicate.
failure: Work is done twice, or its result is lost, on some servers.
catches: A task recognised only by its history.
advice: Check the card. Follow `nextPageToken`, and do not count on a history or on your own `contextId` being accepted.
needs: [contract]
steps:
  - variants:
      only HTTP+JSON:
        - a2a.server: {bindings: [HTTP+JSON], path: /v2}
        - a2a.dispatch-or-decline: {operation: a, server: only HTTP+JSON}
      no streams or webhooks:
        - a2a.server: {streaming: false, push_notifications: false}
        - a2a.dispatch-or-decline: {operation: a, server: no streams or webhooks}
      no history:
        - a2a.server: {history: none}
        - a2a.dispatch-or-decline: {operation: a, server: no history}
      no contexts of clients:
        - a2a.server: {accepts_context_ids: false, max_page_size: 40}
        - a2a.dispatch-or-decline: {operation: a, server: no contexts of clients}
  - crowd: {operation: a}
  - restart
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1}
  - finish: {operation: a}
  - collect: {operation: a}
