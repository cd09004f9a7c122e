"""What a scenario does behind the adapter's back, as the API then shows it."""

import os
import subprocess
import sys

import pytest


def comments(client, issue_id):
    rows = client.json(f"GET /api/issues/{issue_id}/comments")
    return [(row["author_type"], row["type"], row["content"]) for row in rows]


def runs(client, issue_id):
    return [(run["status"], run["kind"]) for run in client.json(f"GET /api/issues/{issue_id}/task-runs")]


def test_requested_holds_what_requests_made_even_when_deleted(client):
    client.board.add_issue("By a person")
    made = client.create()
    client.send(f"DELETE /api/issues/{made['id']}")
    assert [(issue.id, issue.deleted) for issue in client.board.requested] == [(made["id"], True)]
    assert [issue.title for issue in client.board.issues()] == ["By a person"]


def test_a_late_commit_appears_behind_newer_issues(client):
    late = client.board.add_issue("Late", visible_after_seconds=5)
    client.seconds += 1
    client.create()
    assert client.numbers(sort="updated_at") == [2]
    assert client.send(f"GET /api/issues/{late.id}").status == 404
    client.seconds += 4
    assert client.numbers(sort="updated_at") == [1, 2]


def test_the_agent_waits_until_it_is_told(client):
    issue = client.create(**client.assignee)
    client.seconds += 86_400
    assert runs(client, issue["id"]) == [("queued", "direct")]


def test_left_to_itself_the_agent_delivers_for_review_by_the_clock(make_client):
    client = make_client(agent_delay_seconds=10)
    issue, idle = client.create(**client.assignee), client.create("Unassigned")
    client.seconds += 6
    response = client.send(f"GET /api/issues/{issue['id']}")
    assert (response.summary, response.changed) == ("ACME-1 in_progress", False)
    client.seconds += 3600
    delivered = client.json(f"GET /api/issues/{issue['id']}")
    assert (delivered["status"], delivered["updated_at"]) == ("in_review", "2026-01-01T00:00:10Z")
    assert comments(client, issue["id"]) == [("agent", "comment", "Finished: Task")]
    assert runs(client, issue["id"]) == [("completed", "direct")]
    assert runs(client, idle["id"]) == []


@pytest.mark.parametrize("ending", ["cancel_run", "delete"])
def test_a_stopped_run_delivers_nothing(make_client, ending):
    client = make_client(agent_delay_seconds=10)
    issue_id = client.create(**client.assignee)["id"]
    client.seconds += 6
    getattr(client.board, ending)(issue_id)
    client.seconds += 60
    assert [run.status for run in client.board.runs(issue_id)] == ["cancelled"]
    assert client.board.comments(issue_id) == []


@pytest.mark.parametrize(
    ("progress", "output", "posted"),
    [(None, "", []), ("Working", "42", ["Working"]), (None, "x" * 8000, ["xxxxxxx"]), (None, "x" * 8001, ["This ta"])],
    ids=["empty", "after-progress", "largest", "too-large"],
)
def test_output_becomes_a_comment_only_if_the_agent_wrote_none(client, progress, output, posted):
    issue_id = client.create()["id"]
    if progress:
        client.board.comment(issue_id, progress, author="agent", type="progress_update")
    client.board.complete_run(issue_id, output)
    assert [content[:7] for _, _, content in comments(client, issue_id)] == posted
    assert runs(client, issue_id) == [("completed", "direct")]


@pytest.mark.parametrize(
    ("text", "wakes"),
    [
        ("Thanks", True),
        (" /NOTE for people", False),
        ("/notebook", True),
        ("[@all](mention://all/all) look", False),
        ("[@Worker](mention://agent/AGENT) look", True),
    ],
)
def test_which_comments_wake_the_assigned_agent(client, text, wakes):
    issue_id = client.create(**client.assignee)["id"]
    client.board.complete_run(issue_id, "42")
    client.board.comment(issue_id, text.replace("AGENT", client.fake.agent_id))
    assert (runs(client, issue_id)[0] == ("queued", "comment")) is wakes


def test_a_lost_run_puts_the_issue_back_and_nothing_restarts_it(client):
    issue_id = client.create(status="in_progress", **client.assignee)["id"]
    client.board.lose_run(issue_id)
    assert client.board.issue(issue_id).status == "todo"
    assert runs(client, issue_id) == [("failed", "direct")]


def test_an_archived_status_stays_on_its_issues_and_takes_no_more(client):
    client.board.add_status("shipped", "done")
    issue = client.create(status="shipped")
    client.board.archive_status("shipped")
    assert client.json(f"GET /api/issues/{issue['id']}")["status_category"] == "done"
    assert client.create(status="shipped")["error"].endswith("done, blocked, cancelled")


def test_shuffling_changes_the_default_order_only(client):
    for number in range(20):
        client.board.add_issue(f"Issue {number}")
    client.board.shuffle_positions()
    assert client.numbers() != client.numbers(sort="created_at", direction="desc") == list(range(20, 0, -1))


def test_garbling_changes_replies_and_not_the_record(client):
    issue = client.board.add_issue("Task")
    client.board.garble(issue.id, updated_at="yesterday", title=None)
    [row] = client.json("GET /api/issues", q="task")["issues"]
    assert (row["updated_at"], row["title"], issue.title) == ("yesterday", None, "Task")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda board, id: board.update(id, status="open"), "no status 'open'"),
        (lambda board, id: board.update(id, priority="p1"), "not a priority"),
        (lambda board, id: board.comment(id, "x", author="bot"), "person, agent or system"),
        (lambda board, id: board.add_status("shipped", "closed"), "not a status category"),
        (lambda board, id: board.add_issue("Again", id=id), "unused UUID"),
        (lambda board, id: (board.delete(id), board.assign(id)), "ACME-1 has been deleted"),
    ],
)
def test_the_board_refuses_what_multica_would(client, action, message):
    with pytest.raises(ValueError, match=message):
        action(client.board, client.create()["id"])


def test_replies_do_not_depend_on_the_hash_seed():
    program = f"""
import runpy
client = runpy.run_path({os.path.join(os.path.dirname(__file__), "conftest.py")!r})["Client"](agent_delay_seconds=1)
for number in range(30):
    client.create(f"op-{{number}}", status=["todo", "done"][number % 2], **client.assignee)
client.board.shuffle_positions()
client.seconds += 2
print(client.send("GET /api/issues", statuses="todo,done,in_review,odd", a=1, b=2))
print(client.send("GET /api/issues/search", q="op 1"), client.send("GET /api/issue-statuses"))
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert len(outputs) == 1
