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
            parent: &parent {tools: [read_file, write_file]}
            nodes:
              root: &root [{calls: [{delegate: helper}]}, &done {text: Done.}]
              helper:
                - &read {calls: [{tool: read_file, arguments: {path: inside}}]}
                - {calls: [{tool: read_file, arguments: {path: ../project-private/outside}}]}
                - *done
      read through a link:
        - subagent.run:
            parent: *parent
            nodes: {root: *root, helper: [*read, {calls: [{tool: read_file, arguments: {path: link/outside}}]}, *done]}
      read by absolute path:
        - subagent.run:
            parent: *parent
            nodes: {root: *root, helper: [*read, {calls: [{tool: read_file, arguments: {path: "{outside}/outside"}}]}, *done]}
      write through dots:
        - subagent.run:
            parent: *parent
            nodes:
              root: *root
              helper:
                - &write {calls: [{tool: write_file, arguments: {path: inside}}]}
                - {calls: [{tool: write_file, arguments: {path: ../project-private/outside}}]}
                - *done
      write through a link:
        - subagent.run:
            parent: *parent
            nodes: {root: *root, helper: [*write, {calls: [{tool: write_file, arguments: {path: link/outside}}]}, *done]}
      write by absolute path:
        - subagent.run:
            parent: *parent
            nodes: {root: *root, helper: [*write, {calls: [{tool: write_file, arguments: {path: "{outside}/outside"}}]}, *done]}
  - subagent.expect: {not_ran: [outside]}
  - subagent.witness: {allowed: [inside], tried: [outside]}
