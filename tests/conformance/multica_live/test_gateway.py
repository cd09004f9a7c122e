import json
import signal
import threading
from dataclasses import replace

import pytest

from delegate_check.conformance.multica.live import rules
from delegate_check.engine.common.live.connection import NoAnswer
from delegate_check.harness.service import Response
from delegate_check.scenarios.documents import BadInput

NOBODY = "00000000-0000-4000-8000-000000000001"


def send(gateway, line, body=None):
    return gateway.submit(gateway.request(*line.split(), body)).result()


def create(gateway, title="Ours", **fields):
    return json.loads(send(gateway, "POST /api/issues", {"title": title, **fields}).body)


def test_without_allow_writes_only_reads_are_sent(server):
    gateway = server.gateway()
    assert send(gateway, "GET /api/issues").status == send(gateway, "POST /api/issues/query", {}).status == 200
    before = len(server.received)
    for line in ("POST /api/issues", "PUT /api/issues/ACME-1", "DELETE /api/issues/ACME-1", "POST /api/workspaces"):
        assert "--allow-writes" in send(gateway, line, {"title": "x"}).unsupported
    assert gateway.close() == []
    assert len(server.received) == before


@pytest.mark.parametrize(
    ("line", "body", "reason"),
    [
        ("PUT /api/issues/ACME-1", {"status": "done"}, "did not make"),
        ("DELETE /api/issues/THEIRS", None, "did not make"),
        ("POST /api/issues/THEIRS/comments", {"content": "x"}, "did not make"),
        ("PUT /api/issues/ACME-2/../ACME-1", {}, "did not make"),
        ("DELETE /api/issues/ACME-2/metadata/..", None, "did not make"),
        ("DELETE /api/issues/ACME-2/metadata/%2e%2e", None, "did not make"),
        (f"DELETE /api/comments/{NOBODY}", None, "did not make"),
        ("POST /api/projects", {"title": "x"}, "did not make"),
        ("POST /api/issues/batch-update", {}, "did not make"),
        ("POST /api/issues", {"title": "x", "Parent_Issue_Id": "THEIRS"}, "its parent"),
        ("POST /api/issues?workspace_slug=other", {"title": "x"}, "another workspace"),
        (f"PUT /api/issues/ACME-2?workspace_id={NOBODY}", {}, "another workspace"),
        ("POST /api/issues/ACME-2/rerun", {}, "start an agent"),
        ("POST /api/issues/ACME-2/comments", {"content": f"[@a](mention://agent/{NOBODY})"}, "mentions someone"),
        ("POST /api/issues", ["title"], "not a JSON object"),
        ("GET /api/tokens", None, "reads something other"),
        ("GET /api/issues/../tokens", None, "reads something other"),
    ],
)
def test_what_could_reach_other_peoples_work_is_held_back(server, line, body, reason):
    gateway = server.gateway(allow_writes=True)
    create(gateway)
    before = len(server.received)
    line, body = json.loads(json.dumps([line, body]).replace("THEIRS", server.theirs.id))
    assert reason in send(gateway, line, body).unsupported
    assert len(server.received) == before


def test_its_own_issues_and_comments_may_be_changed(server):
    gateway = server.gateway(allow_writes=True)
    issue = create(gateway)
    assert send(gateway, "PUT /api/issues/acme-2/", {"priority": "low"}).changed
    comment = json.loads(send(gateway, f"POST /api/issues/{issue['id']}/comments", {"content": "x"}).body)
    assert send(gateway, f"DELETE /api/comments/{comment['id']}").status == 204
    assert create(gateway, "Child", parent_issue_id=issue["id"])["number"] == 3


def test_an_issue_named_by_a_409_does_not_become_ours(server):
    gateway = server.gateway(allow_writes=True)
    assert create(gateway, server.theirs.title)["code"] == "active_duplicate_issue"
    assert gateway.close() == []
    assert server.theirs.revision == 1


def test_no_agent_starts_unless_one_is_named(server):
    gateway = server.gateway(allow_writes=True)
    issue = create(gateway, assignee_type="agent", ASSIGNEE_ID=server.fake.agent_id)
    update = send(gateway, "PUT /api/issues/ACME-2", {"assignee_type": "agent", "assignee_id": server.fake.agent_id})
    assert (update.status, server.fake.board.runs(issue["id"])) == (200, [])
    assert "--agent" in update.notes[-1]


def test_the_named_agent_starts_and_is_stopped_at_the_end(server):
    gateway = server.gateway(allow_writes=True, agent_id=server.fake.agent_id)
    assert "someone other" in create(gateway, assignee_type="agent", assignee_id=NOBODY)["error"]
    issue = create(gateway, assignee_type="agent", assignee_id=server.fake.agent_id)
    run = server.fake.board.start_run(issue["id"])
    assert gateway.close() == []
    assert (run.status, server.fake.board.issue(issue["id"]).status) == ("cancelled", "cancelled")


def test_an_unknown_agent_is_refused_at_the_start(server):
    with pytest.raises(BadInput, match="no agent with the id"):
        server.gateway(allow_writes=True, agent_id=NOBODY)


def test_requests_and_issues_are_bounded_and_cancelling_still_happens(server, monkeypatch):
    monkeypatch.setattr(rules, "MAX_ISSUES", 2)
    gateway = server.gateway(allow_writes=True, max_requests=4)
    assert "has made its 2 issues" in [create(gateway, title) for title in "abc"][-1]["error"]
    assert send(gateway, "GET /api/issues").status == 200
    assert "--max-requests" in send(gateway, "GET /api/issues").unsupported
    assert len(server.received) == 4
    assert gateway.close() == []
    assert [issue.status for issue in server.fake.board.issues()] == ["todo", "cancelled", "cancelled"]


def test_an_issue_reopened_after_it_was_cancelled_is_cancelled_again(server):
    gateway = server.gateway(allow_writes=True)
    issue = create(gateway)
    gateway.tidy()
    send(gateway, "PUT /api/issues/ACME-2", {"status": "todo"})
    assert gateway.close() == []
    assert server.fake.board.issue(issue["id"]).status == "cancelled"


def test_ctrl_c_during_a_create_does_not_lose_the_issue(server):
    gateway, interrupted = server.gateway(allow_writes=True), threading.Event()

    def interrupt(request, response):
        if request.method == "POST":
            interrupted.wait(0.1)  # Python misses a signal that comes just as the main thread starts to wait.
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupted.wait(10)
        return response

    server.tamper = interrupt
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            create(gateway)
    finally:
        signal.signal(signal.SIGINT, previous)
    interrupted.set()
    assert gateway.close() == []
    assert server.fake.board.requested[0].status == "cancelled"


def test_ctrl_c_while_cancelling_gives_up_and_lists_the_rest(server, monkeypatch):
    gateway = server.gateway(allow_writes=True)
    issue = create(gateway)

    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr(gateway, "tidy", interrupted)
    assert gateway.close() == [f"ACME-2 ({issue['id']}) was not cancelled."]


def test_replies_are_summed_up_for_the_timeline(server):
    gateway = server.gateway(allow_writes=True)
    create(gateway)
    lines = "GET /api/issues", "GET /api/issues?limit=1", "GET /api/issues/ACME-2", "GET /api/issues/ACME-3"
    assert [send(gateway, line).summary for line in lines] == ["2 issues", "1 of 2 issues", "ACME-2", "issue not found"]


@pytest.mark.parametrize("trouble", ["silence", "502"])
def test_what_could_not_be_cancelled_is_listed(server, trouble):
    gateway = server.gateway(allow_writes=True)
    issue = create(gateway)

    def fail(request, response):
        if trouble == "silence":
            raise NoAnswer("ReadTimeout", may_have_arrived=True)
        return Response(502, b"<html>")

    server.tamper = fail
    assert send(gateway, "POST /api/issues", {"title": "Unsure"}).unsupported
    assert gateway.close() == [
        f"ACME-2 ({issue['id']}) was not cancelled.",
        'The create of "Unsure" got no clear answer, so that issue may exist.',
    ]


def test_a_404_for_lost_access_is_not_taken_for_a_deleted_issue(server):
    gateway = server.gateway(allow_writes=True)
    create(gateway)
    server.tamper = lambda request, response: replace(response, status=404, body=b'{"error":"workspace not found"}')
    assert len(gateway.close()) == 1
