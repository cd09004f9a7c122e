import json
from collections import Counter
from dataclasses import replace

from delegate_check.conformance.multica.live.fidelity import compare
from delegate_check.conformance.multica.live.probes import READS, WRITES


def differing(findings):
    return {finding.probe.name: finding.lines for finding in findings if finding.outcome == "different"}


def test_what_else_the_workspace_holds_makes_no_difference(server):
    board = server.fake.board
    board.rename_prefix("X9")
    board.add_status("shipped", "done")
    server.fake.utc_offset_minutes = -300
    others = [board.add_issue(f"delegate-check first {number}") for number in range(120)]
    gateway = server.gateway(allow_writes=True)
    assert Counter(finding.outcome for finding in compare(gateway)) == {"same": len(READS) + len(WRITES)}
    assert gateway.close() == []
    assert {issue.revision for issue in others} == {1}
    assert {issue.status for issue in board.requested if not issue.deleted} == {"cancelled"}


def test_by_default_it_only_reads_and_counts_the_rest_as_skipped(server):
    outcomes = Counter(finding.outcome for finding in compare(server.gateway()))
    assert outcomes == {"same": len(READS) - 1, "skipped": len(WRITES) + 1}
    assert {request.method for request in server.received} == {"GET"}


def test_a_later_release_shows_as_differences(server):
    server.fake.later_release = True
    found = differing(compare(server.gateway()))
    assert 'body.total: fake 0, real "<absent>"' in found["search without a match"]
    assert found["keys of an issue"] == ('body.added_in_later_release: fake "<absent>", real "present"',)


def test_a_change_of_behaviour_shows_in_the_probe_for_it(server):
    def show_closed(request, response):
        is_search = request.path.endswith("search") and "q" in request.query
        return (
            server.fake.handle(replace(request, target=f"{request.target}&include_closed=true"))
            if is_search
            else response
        )

    server.tamper = show_closed
    assert differing(compare(server.gateway(allow_writes=True))) == {
        "search hides closed issues": ('body.issues: fake [], real ["<b>"]', "body.total: fake 0, real 1")
    }


def test_other_peoples_issues_are_not_shown_when_the_server_is_more_open(server):
    gateway = server.gateway()
    everything = server.fake.handle(gateway.request("GET", "/api/issues"))
    server.tamper = lambda request, response: everything
    found = differing(compare(gateway))
    assert found["no token"] == ("status: fake 401, real 200",)
    assert "Confidential" not in json.dumps(found)
