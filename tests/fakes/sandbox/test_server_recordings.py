"""The fake sandbox against what the real server's shell and file logic answered, in virtual time."""

import asyncio
import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

RECORDINGS = sorted((Path(__file__).parent / "server_recordings").glob("*.json"))
FIELDS = ("session_id", "working_dir", "status", "output", "exit_code", "content", "bytes_written", "error_type")
UNSUPPORTED = {"printf out; printf err >&2; nosuchprogram"}
"""Which programs the image has is not known."""
MASKS = {
    r"/tmp/slug": "{dir}",
    r"\bslug\b": "{slug}",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "<uuid>",
    r"(?m)^(\[\d+\]) \d+$": r"\1 <pid>",
    r"(?s)(.{1,20}?)\1{49,}": lambda match: f"<{match[1]!r} * {len(match[0]) // len(match[1])}>",
}


def as_recorded(value, step):
    if isinstance(value, dict):
        return {name: as_recorded(value[name], step) for name in step.get("only", FIELDS) if name in value}
    if isinstance(value, str):
        for pattern, mask in (MASKS | ({r"(?m)^\d+$": "<pid>"} if step.get("pids") else {})).items():
            value = re.sub(pattern, mask, value)
    return value


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_each_reply_is_the_recorded_one(path, sandbox, in_virtual_time):
    values = {"slug": "slug", "dir": "/tmp/slug"}
    sandbox.machine.files.make_directories(values["dir"])

    async def send(step):
        text = json.dumps([step["send"], step.get("query", {}), step.get("body")])
        for name in set(re.findall(r"\{(shell\d*)\}", text)) - values.keys():
            values[name] = f"slug-{name}"
            await sandbox.post("shell/sessions/create", id=values[name], exec_dir=values["dir"])
        line, query, body = json.loads(re.sub(r"(?<!\$)\{([\w.]+)\}", lambda match: values[match[1]], text))
        method, target = line.split()
        return await sandbox.send(method, f"{target}?{urlencode(query)}", body)

    async def play():
        for step in json.loads(path.read_text(encoding="utf-8"))["steps"]:
            await asyncio.sleep(step.get("wait", 0.001))
            for number in range(step.get("repeat", 1)):
                values["n"] = str(number + 1)
                response = await send(step)
            assert bool(response.unsupported) == (step.get("body", {}).get("command") in UNSUPPORTED), step
            body = response.body.decode()
            if ("Content-Type", "application/json") in response.headers:
                envelope = json.loads(body)
                body = {"success": envelope["success"], "data": as_recorded(envelope["data"], step)}
            if "as" in step:
                values[f"{step['as']}.data.session_id"] = envelope["data"]["session_id"]
            assert response.unsupported or {"status": response.status, "body": body} == step["reply"], step

    in_virtual_time(play())
