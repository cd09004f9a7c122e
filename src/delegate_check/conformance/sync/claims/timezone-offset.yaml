format: 1
id: sync.timezone-offset
level: must
owner: cursor
claim: Timestamps with an offset from UTC compare as times.
failure: On a server outside UTC, hours of issues are skipped.
catches: Timestamps are compared as text.
advice: Parse `updated_at` with its offset, and convert it to UTC.
steps:
  - variants:
      west of UTC: [sync.set-time-zone: {hours: -5}, sync.import-history: {count: 2}]
      east of UTC: [sync.set-time-zone: {hours: 8}, sync.import-history: {count: 2}]
      from east to UTC:
        - sync.set-time-zone: {hours: 5.5}
        - sync.import-history: {count: 2}
        - sync.set-time-zone: {hours: 0}
  - sync.file: {count: 2}
  - sync.catch-up
