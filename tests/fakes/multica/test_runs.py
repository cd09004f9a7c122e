"""The ways in which an agent's work starts and ends, as read from Multica's source."""

import pytest


@pytest.fixture
def issue(client):
    return client.create(**client.assignee)["id"]


def runs(client, issue):
    return client.json(f"GET /api/issues/{issue}/task-runs")[::-1]


def statuses(client, issue):
    return [run["status"] for run in runs(client, issue)]


def comments(client, issue):
    return client.json(f"GET /api/issues/{issue}/comments")


def test_only_an_attachments_markdown_url_lasts(client, issue):
    [file] = client.board.comment(issue, "See the report.", author="agent", attachments=["report.pdf"]).attachments

    def shown(**headers):
        return client.json(f"GET /api/issues/{issue}/comments", headers={"Host": "m.test", **headers})[0]["attachments"]

    [first] = shown()
    client.seconds += 60
    [second] = shown()
    assert first["markdown_url"] == second["markdown_url"] == f"http://m.test{file.path}"
    assert first["download_url"] != second["download_url"]
    assert first["url"].endswith(f"/workspaces/{client.fake.workspace_id}/{file.id}.pdf")
    assert shown(**{"X-Client-Capabilities": "stable_attachment_urls"})[0]["download_url"] == file.path
    listed = client.json(f"GET /api/issues/{issue}/attachments")
    assert [row["filename"] for row in listed] == ["report.pdf"]
    assert client.json(f"GET /api/issues/{issue}")["attachments"] == listed


@pytest.mark.parametrize(("obstacle", "notices"), [("no_runtime", []), ("runtime_unusable", [("system", "system")])])
def test_a_blocked_agents_issue_is_created_and_never_queued(client, obstacle, notices):
    client.board.block_agent(obstacle)
    issue = client.create(**client.assignee)["id"]
    assert [(row["author_type"], row["type"]) for row in comments(client, issue)] == notices
    client.board.block_agent(None)
    assert runs(client, issue) == []
    client.board.rerun(issue)
    assert statuses(client, issue) == ["queued"]


def test_an_archived_agent_is_refused_and_not_listed(client):
    client.board.block_agent("archived")
    assert client.create(**client.assignee) == {"error": "cannot assign to archived agent"}
    assert client.json("GET /api/agents") == []


def test_a_mention_during_a_run_queues_a_second_that_replies_in_its_thread(client, issue):
    def mention():
        return client.json(f"POST /api/issues/{issue}/comments", {"content": client.board.mention})

    client.board.start_run(issue)
    first, second = mention(), mention()
    assert [row["trigger_outcomes"][0]["status"] for row in (first, second)] == ["queued", "coalesced"]
    assert statuses(client, issue) == ["running", "queued"]
    client.board.complete_run(issue, "One")
    client.board.complete_run(issue, "Two")
    assert [(row["content"], row["parent_id"]) for row in comments(client, issue)[2:]] == [
        ("One", None),
        ("Two", second["id"]),
    ]


def test_output_is_unescaped_in_the_comment_only_and_a_mere_done_is_no_reply(client, issue):
    client.board.complete_run(issue, r"a\nb\\n")
    client.board.comment(issue, "Thanks")
    client.board.complete_run(issue, "Done!")
    assert [row["content"] for row in comments(client, issue)] == ["a\nb\\n", "Thanks"]
    assert [run["result"]["output"] for run in runs(client, issue)] == [r"a\nb\\n", "Done!"]


@pytest.mark.parametrize(("reason", "waits", "active"), [("timeout", "queued", 1), ("runtime_offline", "deferred", 0)])
def test_an_interrupted_run_is_retried_once_in_silence(client, issue, reason, waits, active):
    client.board.update(issue, status="in_progress")
    client.board.interrupt_run(issue, reason)
    failed, retry = runs(client, issue)
    assert (retry["status"], retry["attempt"], retry["parent_task_id"]) == (waits, 2, failed["id"])
    assert len(client.json(f"GET /api/issues/{issue}/active-task")["tasks"]) == active
    assert client.board.issue(issue).status == "in_progress"
    client.board.interrupt_run(issue, reason)
    assert (statuses(client, issue), client.board.issue(issue).status) == (["failed", "failed"], "todo")
    assert comments(client, issue) == []


def test_a_run_that_expires_in_the_queue_never_started(client, issue):
    client.board.expire_run(issue)
    assert [(run["status"], run["started_at"]) for run in runs(client, issue)] == [("failed", None)]


def test_rerun_reads_its_body(client, issue):
    rerun = f"POST /api/issues/{issue}/rerun"
    [own], [other] = runs(client, issue), runs(client, client.create("Other", **client.assignee)["id"])
    client.board.update(issue, assignee_id=None)
    assert [client.json(rerun, body)["error"] for body in (None, b"{", {"task_id": "x"}, {"task_id": other["id"]})] == [
        "issue is not assigned to an agent or squad",
        "invalid request body",
        "invalid task_id",
        "source task does not belong to this issue",
    ]
    assert client.json(rerun, {"task_id": own["id"]})["attribution"]["rerun_of_task_id"] == own["id"]
    assert statuses(client, issue) == ["cancelled", "queued"]
