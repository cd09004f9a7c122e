format: 1
id: sync.unknown-is-reported
level: must
owner: import
claim: An issue that cannot be understood is imported, or reported by a warning or an error.
failure: After a change in Multica, issues go missing and nothing says so.
catches: It is skipped in silence.
advice: Log a warning for each entry that the sync skips.
steps:
  - sync.import-history
  - variants:
      an unreadable time: [sync.expect-reported: {fields: {updated_at: last Tuesday}}]
      no id: [sync.expect-reported: {fields: {id: null, identifier: null, number: null}}]
      no title: [sync.expect-reported: {fields: {title: null}}]
      an unknown status: [sync.expect-reported: {fields: {status: triaged, status_category: triaged}}]
      a NUL: [sync.expect-reported: {fields: {title: "Half\0 a title"}}]
