format: 1
id: acme.retry-after-close
level: must
claim: A retried dispatch adopts its issue even after someone closed it.
failure: A second issue, so the work is done twice.
needs: [multica]
steps:
  - fault: {kind: lose-response, when: create}
  - dispatch: {operation: a, outcome: any}
  - multica.update: {operation: a, status: done}
  - restart: {}
  - dispatch: {operation: a}
  - expect: {work_items: 1}
