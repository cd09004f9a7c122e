format: 1
id: sync.keeps-source
level: must
owner: import
claim: >-
  Each importable issue becomes a topic in its own project, whatever it or its neighbours hold, with its title, its
  channel, its external id and a link to it.
failure: Issues never arrive, or nobody can tell where a topic came from.
catches: The source is dropped.
advice: >-
  Key topics and cursors by project, and topics by the issue's `id` too. Warn of an issue that cannot be read or stored,
  and go on. The API gives no link; the web application's is /SLUG/issues/ID.
steps:
  - variants:
      plain:
        - sync.file: {count: 3, when: long-ago}
        - sync.catch-up
        - sync.file
        - sync.catch-up
      its source:
        - sync.import-history: {count: 3}
        - sync.expect: {that: [source]}
        - sync.file
        - sync.catch-up
        - sync.expect: {that: [source, linked]}
      fields: [sync.play-case: {group: fields}]
      one title:
        - sync.file: {count: 2, when: long-ago, one_title: true}
        - sync.catch-up
        - sync.file: {one_title: true}
        - sync.catch-up
      a second project:
        - sync.file: {count: 2, when: long-ago}
        - sync.other-project
        - sync.catch-up
        - sync.file: {count: 2}
        - sync.other-project
        - sync.catch-up
      an odd issue:
        - sync.file: {when: long-ago}
        - sync.file-odd
        - sync.file
        - sync.catch-up
        - sync.file
        - sync.catch-up
        - sync.expect: {that: [source]}
      beside a late commit:
        - sync.import-history
        - sync.commit-late: {optional: true}
        - sync.run
        - wait: {seconds: 3}
        - sync.file
        - sync.catch-up: {known_limits: true}
