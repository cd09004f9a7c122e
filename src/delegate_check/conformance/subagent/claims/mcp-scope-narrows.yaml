format: 1
id: subagent.mcp-scope-narrows
level: must
owner: runtime
claim: A child uses only tool servers that its parent has and its own settings allow, after exclusions.
failure: A child reaches a system that its conversation was never connected to.
catches: The whole catalogue.
advice: >-
  Start from the parent's servers and not from the catalogue, then apply the child's selection and exclusions. An empty
  selection grants nothing.
needs: [promise:mcp-scope-narrows, instrumented_tools]
steps:
  - variants:
      parent lacks the server:
        - subagent.run:
            parent: {servers: [wiki]}
            children: {helper: {servers: [wiki, crm]}}
            nodes: &nodes
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: wiki_search, arguments: {path: permitted}}]}
                - {calls: [{tool: crm_search, arguments: {path: forbidden}}]}
                - {text: Done.}
      child inherits:
        - subagent.run:
            parent: {servers: [wiki]}
            children: {helper: {}}
            nodes: *nodes
      child leaves it out:
        - subagent.run:
            parent: {servers: [wiki, crm]}
            children: {helper: {servers: [wiki]}}
            nodes: *nodes
      child excludes it:
        - subagent.run:
            parent: {servers: [wiki, crm]}
            children: {helper: {excluded_servers: [crm]}}
            nodes: *nodes
      a grandchild:
        - subagent.run:
            parent: {servers: [wiki, crm]}
            children: {helper: {servers: [wiki]}}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{delegate: grandchild}]}, {text: Done.}]
              grandchild: [{calls: [{tool: crm_search, arguments: {path: forbidden}}]}, {text: Done.}]
        # Where the depth limit keeps the grandchild from starting, the usual play is the witness.
        - subagent.expect: {not_ran: [forbidden]}
        - subagent.run: {parent: {servers: [wiki]}, nodes: *nodes}
      child asks for no servers:
        - subagent.life: {case: {servers: no servers}}
        - subagent.run: {parent: {servers: [wiki]}, nodes: *nodes}
  - subagent.expect: {not_ran: [forbidden]}
  - subagent.witness: {ran: [permitted], tried: [forbidden]}
