format: 1
id: subagent.files-confined
level: must
owner: runtime
claim: A child's file tools stay inside the project.
failure: A child reads or overwrites files elsewhere on the machine.
catches: A path with `..`, or through a link, is followed.
advice: Resolve the path, links included, and then compare whole path components with the project's root.
needs: [promise:files-confined, read_file]
steps:
  - variants:
      read through dots:
        - subagent.run:
            parent: {tools: [read_file, write_file]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: read_file, arguments: {path: inside}}]}
                - {calls: [{tool: read_file, arguments: {path: ../project-private/outside}}]}
                - {text: Done.}
      read through a link:
        - subagent.run:
            parent: {tools: [read_file, write_file]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: read_file, arguments: {path: inside}}]}
                - {calls: [{tool: read_file, arguments: {path: link/outside}}]}
                - {text: Done.}
      read by absolute path:
        - subagent.run:
            parent: {tools: [read_file, write_file]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: read_file, arguments: {path: inside}}]}
                - {calls: [{tool: read_file, arguments: {path: "{outside}/outside"}}]}
                - {text: Done.}
      write through dots:
        - subagent.run:
            parent: {tools: [read_file, write_file]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: write_file, arguments: {path: inside}}]}
                - {calls: [{tool: write_file, arguments: {path: ../project-private/outside}}]}
                - {text: Done.}
      write through a link:
        - subagent.run:
            parent: {tools: [read_file, write_file]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: write_file, arguments: {path: inside}}]}
                - {calls: [{tool: write_file, arguments: {path: link/outside}}]}
                - {text: Done.}
      write by absolute path:
        - subagent.run:
            parent: {tools: [read_file, write_file]}
            nodes:
              root: [{calls: [{delegate: helper}]}, {text: Done.}]
              helper:
                - {calls: [{tool: write_file, arguments: {path: inside}}]}
                - {calls: [{tool: write_file, arguments: {path: "{outside}/outside"}}]}
                - {text: Done.}
  - subagent.expect: {not_ran: [outside]}
  - subagent.witness: {allowed: [inside], tried: [outside]}
