format: 1
id: a2a.data-parts-are-kept
level: must
owner: collect
claim: The content of a data part is in the result's text or artifacts.
failure: A structured answer is stored as an empty success.
catches: Only text parts are read.
advice: Put each `data` part into the text as JSON, or among the artifacts.
steps:
  - variants:
      text and data:
        - a2a.story: {operation: a, name: text and data}
      only data:
        - a2a.story: {operation: a, name: only data}
