format: 1
id: a2a.other-servers
level: must
owner: adapter
claim: >-
  The result is the same on the JavaScript server, and on servers that keep no history, repeat the task, deduplicate,
  or send event ids and comments.
failure: It works only with the server that it was written against.
catches: A task without `history` breaks it.
advice: Read only what the specification requires. An empty list is left out, and a whole task replaces what you had.
steps:
  - variants:
      on the JavaScript server:
        - a2a.story: {operation: a, name: on the JavaScript server}
      on a server that keeps no history:
        - a2a.story: {operation: a, name: on a server that keeps no history}
      on a server that ends streams with the task:
        - a2a.story: {operation: a, name: on a server that ends streams with the task}
      on a server that deduplicates:
        - a2a.story: {operation: a, name: on a server that deduplicates}
      on a server that sends event ids and comments:
        - a2a.story: {operation: a, name: on a server that sends event ids and comments}
