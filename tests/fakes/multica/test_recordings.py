"""The fake gives every reply that the real server was recorded to give."""

import json
import re
from functools import reduce
from pathlib import Path
from urllib.parse import quote

import pytest

RECORDINGS = Path(__file__).with_name("recordings")
ENVELOPE_KEYS = ("issue", "issues", "projects", "statuses")


class Playback:
    def __init__(self, client):
        self.client = client
        self.named = {"token": client.fake.token, "slug": "rec-test"}
        self.placeholders = {}

    def remember(self, name, body):
        self.named[name] = body
        if isinstance(body, dict) and "id" in body:
            self.placeholders.setdefault(body["id"], f"{{{name}.id}}")

    def expand(self, step):
        def value(match):
            return json.dumps(str(reduce(lambda found, key: found[key], match[1].split("."), self.named)))[1:-1]

        return json.loads(re.sub(r"\{([\w.]+)\}", value, json.dumps(step)))

    def send(self, step):
        parts = self.expand({key: step[key] for key in ("send", "query", "headers", "body") if key in step})
        method, path = parts["send"].split(" ", 1)
        headers = {"X-Workspace-ID": self.named["ws"]["id"]} | parts.get("headers", {})
        body = step["raw"].encode() if "raw" in step else parts.get("body")
        return self.client.send(f"{method} {quote(path)}", body, headers=headers, **parts.get("query", {}))

    def check(self, step):
        for self.named["n"] in range(1, step.get("repeat", 1) + 1):
            self.client.seconds += 0.004
            response = self.send(step)
        text = response.body.decode()
        body = json.loads(text) if text.startswith(("{", "[")) else text
        if "as" in step:
            self.remember(step["as"], body)
        reply = {"status": response.status}
        if "only" in step:
            body = keep(body, step["only"]) if step["only"] else None
        else:
            reply["headers"] = {k: v for k, v in response.headers if k in ("Content-Type", "X-Total-Count")}
        assert response.unsupported is None
        assert response.summary
        # As text, so that the order of keys counts, and so that 1 differs from 1.0 and from true.
        assert self.masked(json.dumps(reply | {"body": body})) == json.dumps(step["reply"]), step["send"]

    def masked(self, text):
        text = re.sub(r'"last_activity_at": "20[^"]+"', '"last_activity_at": "<time>"', text)
        text = re.sub(r'"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"', '"<whole second>"', text)
        text = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}", lambda match: self.placeholders.get(match[0], "<uuid>"), text)
        return text.replace(self.named["slug"], "{slug}")


def keep(value, keys):
    match value:
        case list():
            return [row.get(keys[0]) if len(keys) == 1 else keep(row, keys) for row in value]
        case {"id": _}:
            return {key: value[key] for key in keys if key in value}
        case dict():
            return {key: keep(item, keys) if key in ENVELOPE_KEYS else item for key, item in value.items()}
    return value


def steps_of(path):
    return json.loads(path.read_text(encoding="utf-8"))["steps"]


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.json")), ids=lambda path: path.stem)
def test_the_issue_api_answers_as_recorded(client, path):
    playback = Playback(client)
    workspace = {"name": "Recording", "slug": playback.named["slug"], "issue_prefix": "REC"}
    playback.remember("ws", client.json("POST /api/workspaces", workspace))
    for step in steps_of(path):
        playback.check(step)


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("agents/*.json")), ids=lambda path: path.stem)
def test_the_agents_work_looks_as_recorded(client, path):
    """The board stands in for the requests of the daemon and of the agent."""
    playback, board = Playback(client), client.board
    board.rename_prefix("REC")
    playback.remember("ws", {"id": client.fake.workspace_id})
    playback.remember("agent", {"id": client.fake.agent_id})
    for step in steps_of(path)[2:]:
        issue_id, body = playback.named.get("a", {}).get("id"), step.get("body")
        action = step["send"].rpartition("/")[2]
        by_agent = "auth_token" in str(step.get("headers"))
        if action in ("claim", "start"):
            playback.named["t"] = {"task": {"id": board.start_run(issue_id).id}}
        elif action == "complete":
            board.complete_run(issue_id, body["output"])
        elif action == "fail":
            board.fail_run(issue_id, body["error"])
        elif by_agent and action == "comments":
            board.comment(issue_id, body["content"], author="agent")
        elif by_agent:
            board.update(issue_id, **body)
        else:
            playback.check(step)


def test_every_recording_is_there():
    assert sum(len(steps_of(path)) for path in RECORDINGS.glob("*.json")) == 550
    assert len(list(RECORDINGS.glob("agents/*.json"))) == 5
