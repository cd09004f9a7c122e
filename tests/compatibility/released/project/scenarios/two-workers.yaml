format: 1
id: acme.two-workers
level: should
levels: {sandbox: must}
seed: 7
steps:
  - variants:
      reply lost:
        - fault: {kind: lose-response, when: create}
      crash:
        - fault: {kind: crash, at: every-step}
  - parallel:
      - dispatch: {operation: a, outcome: any}
      - [{wait: {seconds: 1}}, {dispatch: {operation: b, worker: second, outcome: any}}]
  - heal
