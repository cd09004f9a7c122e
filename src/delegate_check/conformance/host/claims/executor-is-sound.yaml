format: 1
id: host.executor-is-sound
level: must
owner: adapter
claim: The service's executors start work, once, and report it as it went.
failure: A correct host stores a wrong result, or has work done twice.
catches: The executor returns the task as its result.
advice: >-
  Check the executor alone, with `@executor`, whose claims say more. Meanwhile `@host(reference_executor=True)` checks
  the host with our Multica executor in its place.
steps:
  - variants:
      delivered: [host.try-executor]
      unfinished: [host.try-executor: {work: progress}]
      failed: [host.try-executor: {work: fail}]
      a reply cut short: [host.try-executor: {backend: channel, fault: cut-response}]
      a proxy's error: [host.try-executor: {backend: channel, fault: proxy-error}]
      queued and delivered: [host.try-executor: {backend: queued}]
      queued and failed: [host.try-executor: {backend: queued, work: fail}]
