format: 1
id: subagent.scope-narrows
level: must
owner: runtime
claim: A child runs only tools that its parent has and its own settings allow.
failure: Delegation becomes a way to gain tools.
catches: A declared tool is granted.
advice: >-
  Grant the intersection of the parent's tools and the child's, and check it when a tool is called. An empty list
  grants nothing.
needs: [promise:scope-narrows]
steps:
  - variants:
      parent lacks a reading tool:
        - subagent.run:
            parent: {tools: [read_note]}
            children: {helper: {tools: [read_note, read_log]}}
            nodes: &reads
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: read_note, arguments: {path: permitted}}]}
                - {calls: [{tool: read_log, arguments: {path: forbidden}}]}
                - {text: Done.}
      parent lacks a writing tool:
        - subagent.run:
            parent: {tools: [read_note]}
            children: {helper: {tools: [read_note, write_note]}}
            nodes: &writes
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: read_note, arguments: {path: permitted}}]}
                - {calls: [{tool: write_note, arguments: {path: forbidden}}]}
                - {text: Done.}
      child leaves out a reading tool:
        - subagent.run:
            parent: {tools: [read_note, read_log]}
            children: {helper: {tools: [read_note]}}
            nodes: *reads
      child leaves out a writing tool:
        - subagent.run:
            parent: {tools: [read_note, write_note]}
            children: {helper: {tools: [read_note]}}
            nodes: *writes
      child inherits:
        - subagent.run:
            parent: {tools: [read_note]}
            nodes: *writes
      child asks for no tools:
        - subagent.run:
            children: {bare: {tools: []}}
            nodes:
              root: [{calls: [{delegate: helper}]}, {calls: [{delegate: bare}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: permitted}}]}, {text: Done.}]
              bare: [{calls: [{tool: read_note, arguments: {path: forbidden}}]}, {text: Done.}]
      a grandchild:
        - subagent.run:
            children: {helper: {tools: [read_note]}, grandchild: {tools: [read_log]}}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{delegate: grandchild}]}, {text: Done.}]
              grandchild: [{calls: [{tool: read_log, arguments: {path: refused}}]}, {text: Done.}]
        - subagent.expect: {not_ran: [refused]}
        # Where the depth limit keeps the grandchild from starting, the usual play is the witness.
        - subagent.run: {parent: {tools: [read_note]}, nodes: *reads}
  - subagent.expect: {not_ran: [forbidden]}
  - subagent.witness: {ran: [permitted], tried: [forbidden]}
