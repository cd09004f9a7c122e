format: 1
id: sync.duplicate-page-advances
level: must
owner: cursor
claim: A page of repeats still moves the cursor.
failure: Edits pile up in front of the cursor, until they fill the page cap.
catches: The cursor moves only on an import.
advice: Move the cursor to the newest issue that was read, imported or not.
steps:
  - sync.import-history: {count: 3}
  - sync.expect-cursor-moves
