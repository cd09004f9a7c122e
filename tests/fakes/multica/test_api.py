"""Behaviour that is known from Multica's source and is in no recording."""

import json
from datetime import UTC, datetime
from random import Random

import pytest

SEARCH = "/api/issues/search"
UNKNOWN_ID = "00000000-0000-4000-8000-000000000001"


def test_the_three_error_writers_differ_in_their_bytes(client):
    no_token = client.send("GET /api/issues", headers={"Authorization": None})
    assert no_token.body == b'{"error":"missing authorization"}\n'
    assert client.send("GET /api/issues", workspace_id="acme").body == b'{"error":"invalid workspace_id"}'
    assert client.send("GET /api/issues/a%2Fb").body == b'{"error":"issue not found"}\n'


def test_json_is_written_as_go_writes_it(client):
    body = client.send("POST /api/issues", {"title": "<é&\u2028"}).body
    assert '"title":"\\u003cé\\u0026\\u2028"'.encode() in body
    assert b'"position":-1,' in body


def test_times_are_cut_to_seconds_and_carry_the_servers_offset(client):
    client.fake.utc_offset_minutes = 480
    issue = client.create()
    assert issue["created_at"] == "2026-01-01T08:00:00+08:00"
    assert issue["last_activity_at"] == "2026-01-01T08:00:00.25+08:00"


def test_a_uuid_may_lack_hyphens_and_be_in_upper_case(client):
    issue = client.create()
    assert client.json(f"GET /api/issues/{issue['id'].replace('-', '').upper()}")["id"] == issue["id"]


def test_a_later_release_adds_fields_and_drops_the_search_total(client):
    before = client.create()
    client.fake.later_release = True
    response = client.send(f"GET {SEARCH}", q="task")
    assert "total" not in json.loads(response.body)
    assert "X-Total-Count" not in dict(response.headers)
    listing = client.json("GET /api/issues")
    assert listing["total"] == 1
    assert set(listing["issues"][0]) > set(before)


def test_workspace_refusals_are_kept_by_label(client):
    for line in ("GET /api/issues", "POST /api/issues", "POST /api/issues/query", "PUT /api/issues/ACME-1"):
        client.send(line, {}, headers={"X-Workspace-ID": None})
    client.send("GET /api/issues/ACME-1")
    assert client.fake.workspace_refusals == ["read", "create", "read", "write"]


@pytest.mark.parametrize(
    ("line", "body", "changed"),
    [
        ("GET /api/issues/ACME-1", None, False),
        ("POST /api/issues/query", {}, False),
        ("POST /api/issues", {"title": "Task"}, False),
        ("POST /api/issues", {"title": "Another"}, True),
        ("PUT /api/issues/ACME-1", {"title": "Task"}, False),
        ("PUT /api/issues/ACME-1", {"status": "done"}, True),
        ("POST /api/issues/ACME-1/comments", {"content": "x"}, True),
        ("DELETE /api/issues/ACME-1/metadata/absent", None, True),
        ("DELETE /api/issues/ACME-1", None, True),
    ],
)
def test_changed_says_whether_anyone_could_see_a_difference(client, line, body, changed):
    client.create()
    before = client.send("GET /api/issues").body
    client.seconds += 2
    assert client.send(line, body).changed is changed
    assert (client.send("GET /api/issues").body != before) is changed


@pytest.mark.parametrize(
    "line",
    [
        "GET /api/labels",
        "GET /api/me",
        "GET /api/issues/ACME-1/timeline",
        "POST /api/issues/batch-update",
        "GET /api/issues?properties=x",
        "POST /api/agents",
        "POST /api/daemon/register",
        "GET /healthz",
        "GET /api/working-agents",
        "GET /api/issues/window-usage",
        "POST /api/issues/ACME-1/quick-actions/x/run",
        "GET /api/v1/plugin/issues/ACME-1",
    ],
)
def test_what_multica_has_and_the_fake_lacks_is_unsupported(client, line):
    client.create()
    response = client.send(line, {})
    assert (response.status, response.changed) == (501, False)
    assert "does not model" in response.unsupported


@pytest.mark.parametrize(
    ("path", "query", "advice"),
    [
        ("/api/issues", {"query": "op-1"}, "`query` is not a parameter of this endpoint"),
        ("/api/issues", {"updated_after": "x"}, "date_field=updated_at"),
        ("/api/issues", {"q": "op-1"}, "titles only"),
        ("/api/issues", {"limit": 500}, "caps `limit` at 100"),
        ("/api/issues", {"limit": 1}, "Raise `offset`"),
        (SEARCH, {"q": "op-1"}, "unless include_closed=true"),
        (SEARCH, {"q": "op-1"}, "also finds `op-10`"),
        (SEARCH, {"q": "op-1", "include_closed": "True"}, "exact text `true`"),
    ],
)
def test_notes_explain_what_was_ignored_or_hidden(client, path, query, advice):
    client.board.add_issue("Closed", "op-1", status="done")
    client.board.add_issue("Open", "op-10")
    assert advice in " ".join(client.send(f"GET {path}", **query).notes)


def test_a_sound_look_up_earns_no_note(client):
    client.board.add_issue("Closed", "marker [a7]", status="done")
    response = client.send(f"GET {SEARCH}", q="[a7]", include_closed="true", workspace_id=client.fake.workspace_id)
    assert (response.summary, response.notes) == ("1 issue", [])


def test_a_title_with_nul_fails_even_when_duplicates_are_allowed(client):
    assert "duplicate guard" in client.create("a\0", allow_duplicate=True)["error"]
    assert client.board.requested == []


def test_metadata_takes_fifty_keys_and_rounds_large_integers(client):
    client.create()
    for number in range(50):
        client.send(f"PUT /api/issues/ACME-1/metadata/k{number}", {"value": number})
    assert client.json("PUT /api/issues/ACME-1/metadata/more", {"value": 1}) == {
        "error": "metadata cannot exceed 50 keys"
    }
    assert client.json("PUT /api/issues/ACME-1/metadata/k0", {"value": 2**53 + 1})["metadata"]["k0"] == 2**53


def test_comment_cursors_page_through_threads_and_replies(client):
    client.create()
    path = "/api/issues/ACME-1/comments"
    roots = [client.json(f"POST {path}", {"content": text})["id"] for text in "abc"]
    for text in ("a1", "a2"):
        client.send(f"POST {path}", {"content": text, "parent_id": roots[0]})

    def pages(**query):
        while True:
            response = client.send(f"GET {path}", **query)
            yield [comment["content"] for comment in json.loads(response.body)]
            headers = dict(response.headers)
            if "X-Multica-Next-Before" not in headers:
                return
            query |= {"before": headers["X-Multica-Next-Before"], "before_id": headers["X-Multica-Next-Before-Id"]}

    assert list(pages(recent=2)) == [["c", "a", "a1", "a2"], ["b"]]
    assert list(pages(thread=roots[0], tail=1)) == [["a", "a2"], ["a", "a1"]]


def test_over_two_thousand_comments_are_cut(client):
    issue = client.board.add_issue("Busy")
    for number in range(2001):
        client.board.comment(issue.id, str(number))
    response = client.send("GET /api/issues/ACME-1/comments")
    assert (json.loads(response.body)[0]["content"], dict(response.headers)["X-Comments-Truncated"]) == ("1", "true")
    assert client.json("GET /api/issues/ACME-1/comments", since="2000-01-01T00:00:00Z")[-1]["content"] == "1999"


@pytest.mark.parametrize("direction", ["asc", "desc"])
@pytest.mark.parametrize("sort", ["updated_at", "created_at"])
def test_the_indexes_agree_with_a_plain_sort_through_writes(client, sort, direction):
    choices, start = Random(1), int(client.seconds)
    for _ in range(120):
        issues, time = client.board.issues(), start + choices.randrange(9)
        match choices.randrange(4) if issues else 0:
            case 0 | 1:
                client.board.add_issue("x", created_at=time, priority=choices.choice(["low", "high"]))
            case 2:
                client.board.update(choices.choice(issues).id, priority="low", updated_at=time)
            case 3:
                client.board.delete(choices.choice(issues).id)
        rows = [each for each in client.board.issues() if each.priority == "low" and 2 <= each.updated_at - start < 7]
        rows.sort(key=lambda issue: (issue.created_at, issue.id), reverse=True)
        rows.sort(key=lambda issue: getattr(issue, sort), reverse=direction == "desc")
        low, high = (datetime.fromtimestamp(start + seconds, UTC).isoformat() for seconds in (2, 7))
        query = {"sort": sort, "direction": direction, "date_field": "updated_at", "date_start": low, "date_end": high}
        for offset in (0, 3):
            page = client.numbers(**query, priority="low", offset=offset, limit=3)
            assert page == [issue.number for issue in rows[offset : offset + 3]]


def test_no_request_makes_the_fake_raise(client):
    choices, issue = Random(2), client.create(**client.assignee)
    values = [None, True, -1, 1e308, 10**400, "", " ", "\0", "\ud800", "todo", "true", "İ", "9" * 5000, [], [None], {}]
    values += [UNKNOWN_ID, issue["id"], "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-02-30"]
    names = """title description status position stage due_date parent_issue_id project_id assignee_id before_id
        after_id content parent_id value q limit offset sort metadata ids since thread tail recent label_ids name slug
        date_field date_start date_end expected_revision assignee_filters open_only key category""".split()  # noqa: SIM905
    paths = ["issues", "issues/search", "issues/query", "projects", "workspaces", "issue-statuses"]
    paths += [f"issues/ACME-1{rest}" for rest in ("", "/move", "/comments", "/metadata/k", "/rerun")]
    for _ in range(3000):
        fields = {name: choices.choice(values) for name in choices.sample(names, choices.randrange(6))}
        query = {name: str(value).encode(errors="surrogatepass") for name, value in fields.items()}
        line = f"{choices.choice(['GET', 'POST', 'PUT'])} /api/{choices.choice(paths)}"
        response = client.send(line, {"title": "x", "content": "x"} | fields, **query)
        assert response.status in (200, 201, 202, 400, 404, 405, 409, 500)
    assert client.send("POST /api/issues", b"[" * 100_000).status == 400
