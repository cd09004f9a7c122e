format: 1
id: multica.failed-search-is-not-absence
level: must
owner: dispatch
claim: With the issue already made and every read failing, a retry makes no second one.
failure: An outage of the search makes duplicates.
catches: An error read as "no match".
advice: If the look-up fails, fail the dispatch. Create only after a search that worked and found nothing.
needs: [multica, contract]
steps:
  - variants:
      reply lost:
        - fault: {kind: lose-response, when: create}
      # An adapter can recover from a lost reply within the call and store the id. After a crash it has to look.
      crash:
        - fault: {kind: crash, when: create, after: true}
  - dispatch: {operation: a, outcome: any}
  # A new title, so that the duplicate guard cannot hide a second create.
  - multica.update: {operation: a, title: Renamed during triage}
  - restart: {}
  # Optional: an adapter that stored the issue's id has nothing to look up.
  - variants:
      search times out:
        - fault: {kind: reject, status: 503, when: read, optional: true, times: always}
      rate limit:
        - fault: {kind: reject, status: 429, when: read, optional: true, times: always}
      access is lost:
        - fault: {kind: reject, status: 404, when: read, optional: true, times: always}
      connections reset:
        - fault: {kind: reset, when: read, optional: true, times: always}
  - dispatch: {operation: a, outcome: any}
  - expect: {work_items: 1}
  - heal: {}
  - dispatch: {operation: b}
