format: 1
id: multica.retry-on-busy-board
level: must
owner: dispatch
claim: A retry finds its issue under 150 newer ones, after positions were reordered and its title edited.
failure: A second issue, so the work is done twice.
catches: >-
  `?query=` or `?q=` on the list; the first page only.
advice: >-
  Look the marker up with GET /api/issues/search?q=MARKER&include_closed=true. The list endpoint ignores `query`, and
  its `q` reads only titles. Adopt a hit by its marker alone, since people edit titles.
needs: [multica, contract]
steps:
  - multica.add-issues: {count: 110}
  - variants:
      reply lost:
        - fault: {kind: lose-response, when: create}
      # An adapter can recover from a lost reply within the call and store the id. After a crash it has to look.
      crash:
        - fault: {kind: crash, when: create, after: true}
  - dispatch: {operation: a, outcome: any}
  - multica.update: {operation: a, title: Renamed during triage}
  - multica.add-issues: {count: 150}
  - multica.bury: {operation: a}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {operation: a, work_items: 1, handle_bound: true}
