format: 1
id: sync.legacy-cursor
level: must
owner: cursor
claim: A bare timestamp is read as a cursor.
failure: After an upgrade the sync stops, or imports the whole board.
catches: It is refused as malformed.
advice: Read a bare timestamp as that time with an empty id.
steps:
  - sync.configure: {page_size: 4}
  - sync.file: {pages: 3, count: 12, when: long-ago}
  - variants:
      in UTC: [sync.expect-legacy-cursor]
      with an offset: [sync.expect-legacy-cursor: {offset_hours: 8}]
