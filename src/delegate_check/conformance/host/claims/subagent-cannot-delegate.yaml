format: 1
id: host.subagent-cannot-delegate
level: must
owner: tools
claim: The four tools are hidden from a sub-agent, and refuse its calls before store or executor.
failure: A sub-agent escapes the limits of its parent by handing its task to an outside party.
catches: The tools are hidden, but callable.
advice: Check the run at the top of each tool. A model can call a tool that it was never offered.
steps:
  - host.dispatch: {operation: a, backend: immediate}
  - host.remote: {operation: a}
  - host.expect-tools-guarded: {operation: a}
