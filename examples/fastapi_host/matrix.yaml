# yaml-language-server: $schema=../../schemas/matrix.schema.json
format: 1
title: "desk: what we claim, and how we know"
rows:
  - claim: A delegation is stored before any work is started for it.
    failure: After a crash, work goes on that nobody knows of.
    owner: delegations.create
    claims: [host.intent-first]

  - claim: An operation id names one task.
    failure: A caller gets the result of another task.
    owner: delegations.create
    claims: [host.id-names-one-task]
    negative_case: Without the comparison, a second task under a used id is accepted.
    broken_by: negative/no-comparison.patch

  - claim: Only a member of a project sees its delegations.
    failure: Tasks and results leak to another project.
    owner: auth.require_member
    claims: ["host.http-*"]
    tests: ["test_desk.py::TestRoutes"]
    negative_case: Without the check of the key's project, any key opens every project.
    broken_by: negative/any-project.patch

  - claim: A sub-agent cannot delegate.
    failure: Agents start agents without end.
    owner: tools
    claims: [host.subagent-cannot-delegate]
    tests: ["test_desk.py::test_tools_*"]
    negative_case: Without the look at the run's parent, a sub-agent is offered every tool.
    broken_by: negative/tools-for-all.patch

  - claim: An imported issue stays a proposal until a person accepts it.
    failure: Text from outside passes for our own.
    owner: inbound.sync
    claims: [sync.only-proposed]

  - claim: A cursor of an earlier version is still read, and a damaged one is refused.
    failure: After an upgrade, the sync starts again or skips issues.
    owner: inbound.Place
    claims: [sync.legacy-cursor]
    tests: ["tests/test_desk.py::test_cursor_*"]

  - claim: No message of an error is stored.
    failure: A token that an error quotes ends up in the database.
    owner: executors.code_of
    tests: ["test_desk.py::test_only_the_code_of_an_error_is_kept"]

  - claim: The remote's status is kept apart from our own state, also on the real Multica.
    failure: A word of the remote's ends a delegation that was never collected.
    owner: delegations.refresh
    claims: [host.state-is-separate]
    against: [simulated, live]
    not_run: This example has no Multica workspace.
