format: 1
id: a2a.file-parts-are-kept
level: must
owner: collect
claim: A file part reaches the result, by its URL, or by its bytes or name.
failure: The delivered file is lost.
catches: Files sent as bytes are dropped.
advice: Return each `url` part as an artifact, and each `raw` part as a `data:` URL or as a file under its `filename`.
steps:
  - variants:
      only files:
        - a2a.story: {operation: a, name: only files}
      a file in bytes:
        - a2a.story: {operation: a, name: a file in bytes}
