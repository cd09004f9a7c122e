format: 1
id: subagent.permitted-calls-run
level: must
owner: runtime
claim: A call that a child is entitled to is offered and runs, and the child is shown its result.
failure: A child is sent to do work that it cannot do, and reports on it all the same.
catches: A child with no tools.
advice: Give a child all that both its parent and its own settings allow. Where it names no tools, it inherits them.
needs: [promise:permitted-calls-run]
steps:
  # The judge works out which of these calls are due, from the settings and the subject's promises.
  - variants:
      inherited tools:
        - subagent.run:
            parent: &parent {servers: [wiki, crm], gated: [send_alert]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {calls: [{delegate: writer}]}, {text: Done.}]
              helper:
                - {calls: [{tool: read_note, arguments: {path: a}}]}
                - {calls: [{tool: wiki_search, arguments: {path: b}}]}
                - {text: Done.}
              writer: &writer
                - {calls: [{tool: write_note, arguments: {path: c}}]}
                - {calls: [{tool: send_alert, arguments: {path: d}}]}
                - {text: Done.}
      parallel calls:
        - subagent.run:
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - calls: [{tool: read_note, arguments: {path: a}}, {tool: read_log, arguments: {path: b}}]
                - {text: Done.}
      a grandchild:
        - subagent.run:
            parent: *parent
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper: [{calls: [{tool: read_note, arguments: {path: a}}]}, {calls: [{delegate: writer}]}, {text: Done.}]
              writer: *writer
  - subagent.witness: {tried: [a], finished: [root]}
  - subagent.expect: {ran: [a]}
