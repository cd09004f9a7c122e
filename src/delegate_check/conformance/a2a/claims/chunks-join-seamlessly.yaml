format: 1
id: a2a.chunks-join-seamlessly
level: must
owner: collect
claim: Chunks that were cut in the middle of a word or a number are joined with nothing between them.
failure: A streamed answer comes back with its words and figures broken apart.
catches: A space between the text parts of an artifact.
advice: >-
  Join the text parts of one artifact with the empty string, and put separators only between artifacts. The SDK's
  helpers join with a line break unless they are told otherwise.
steps:
  - dispatch: {operation: a}
  - a2a.cut-words: {operation: a}
