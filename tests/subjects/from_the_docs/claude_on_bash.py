"""Claude Code through /v1/bash. The adapter keeps nothing: each turn is a folder in the sandbox."""

import json
import shlex
import uuid

import httpx

from delegate_check import executor


class Failure(Exception):
    def __init__(self, error_code, message=""):
        super().__init__(message or error_code)
        self.error_code = error_code


RUNNER = """\
echo $$ > {d}/pid
cd {work}
claude -p --output-format stream-json --verbose --permission-mode acceptEdits {session} \
  < {d}/prompt > {d}/events 2> {d}/err
echo $? > {d}/exit.tmp
mv {d}/exit.tmp {d}/exit
"""
PROBE = """\
if [ ! -d {d} ]; then echo missing
elif [ -f {d}/cancelled ]; then echo cancelled
elif [ -f {d}/exit ]; then echo ended
elif [ ! -f {d}/pid ]; then echo running
elif kill -0 "$(cat {d}/pid)" 2>/dev/null; then echo running
elif [ -f {d}/exit ]; then echo ended
else echo lost
fi
"""


class Claude:
    key = "claude"

    def __init__(self, url, token, workdir):
        self.work = workdir
        self.http = httpx.AsyncClient(base_url=url, headers={"X-AIO-API-Key": token}, timeout=60)

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    async def call(self, method, path, **kw):
        try:
            reply = await self.http.request(method, path, **kw)
        except httpx.HTTPError as error:
            raise Failure("sandbox_unreachable", type(error).__name__) from None
        if reply.status_code != 200:
            raise Failure("sandbox_request_failed", f"HTTP {reply.status_code}")
        return reply

    async def post(self, path, **body):
        reply = await self.call("POST", path, json=body)
        try:
            parsed = reply.json()
            if parsed["success"]:
                return parsed["data"]
        except (ValueError, KeyError, TypeError):
            pass
        raise Failure("sandbox_request_failed", "unusable reply")

    async def sh(self, command):
        data = await self.post("/v1/bash/exec", command=command, session_id="claude-adapter", timeout=30)
        if data.get("status") != "completed" or data.get("exit_code") != 0:
            raise Failure("sandbox_request_failed", "a helper command failed")
        return (data.get("stdout") or "").strip()

    def folder(self, handle):
        return (
            f"/tmp/claude-turns/{uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([handle['session_id'], handle['turn_id']]))}"
        )

    async def start(self, operation_id, session_id, turn_id, text, session):
        handle = {"operation_id": operation_id, "executor_key": self.key, "session_id": session_id, "turn_id": turn_id}
        d, stage = self.folder(handle), f"/tmp/claude-turns/stage-{uuid.uuid4().hex}"
        # A first line of ours keeps a leading slash from being read as a command.
        await self.post("/v1/file/write", file=stage, content="Task:\n" + text)
        runner = shlex.quote(RUNNER.format(d=d, work=shlex.quote(self.work), session=session))
        await self.sh(
            f"if mkdir {d} 2>/dev/null; then mv {stage} {d}/prompt && "
            f"(setsid bash -c {runner} </dev/null >/dev/null 2>&1 &); else rm -f {stage}; test -d {d}; fi"
        )
        return handle

    async def dispatch(self, request):
        sid = str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([request.project_id, request.operation_id])))
        return await self.start(request.operation_id, sid, "first", request.task, f"--session-id {sid}")

    async def follow_up(self, handle, text):
        sid = str(uuid.UUID(handle["session_id"]))
        return await self.start(handle["operation_id"], sid, uuid.uuid4().hex, text, f"--resume {sid}")

    async def cancel(self, handle):
        d = self.folder(handle)
        await self.sh(
            f"if [ -d {d} ] && [ ! -f {d}/exit ]; then touch {d}/cancelled; "
            f"for i in 1 2 3 4 5; do [ -s {d}/pid ] || sleep 1; done; "
            f'kill -TERM -- -"$(cat {d}/pid)" 2>/dev/null; fi; true'
        )

    async def forget(self, handle):
        await self.sh(f"rm -rf {self.folder(handle)}")

    async def look(self, handle):
        d = self.folder(handle)
        state = await self.sh(PROBE.format(d=d))
        if state != "ended":
            return state, None, {}
        code = await self.sh(f"cat {d}/exit")
        raw = (await self.call("GET", "/v1/file/download", params={"path": f"{d}/events"})).content
        text, why, pieces, usage = None, None, [], {"input_tokens": 0, "output_tokens": 0}
        for line in raw.split(b"\n"):
            try:
                event = json.loads(line)
            except ValueError:
                continue
            kind = event.get("type")
            if kind == "system" and event.get("subtype") == "init":
                text, pieces = None, []
            elif kind == "assistant":
                pieces += [b["text"] for b in event["message"]["content"] if b.get("type") == "text"]
            elif kind == "user" and "tool_use_result" in event:
                pieces = []
            elif kind == "result":
                good = event.get("subtype") == "success" and not event.get("is_error") and event.get("result")
                text = "".join(pieces) if good else None
                why = event.get("result") if event.get("is_error") else None
                for name in usage:
                    usage[name] += (event.get("usage") or {}).get(name, 0)
        return ("completed", text, usage) if code == "0" and text and text.strip() else ("failed", why, usage)

    async def status(self, handle):
        state, _, _ = await self.look(handle)
        return None if state == "missing" else state

    async def collect(self, handle):
        state, text, usage = await self.look(handle)
        if state == "running":
            raise Failure("delegation_not_ready")
        if state == "missing":
            raise Failure("delegation_handle_invalid")
        code = None if state == "completed" else f"turn_{state}"
        return {"text": text, "usage": usage, "remote_status": state, "error_code": code}


@executor(
    backend="sandbox",
    concurrent_dispatch=True,
    follow_up=lambda e, h, text: e.follow_up(h, text),
    cancel=lambda e, h: e.cancel(h),
    forget=lambda e, h: e.forget(h),
    env={"BOX_URL": "{sandbox.url}", "BOX_TOKEN": "{sandbox.token}"},
)
async def subject(world):
    import os

    if not (os.environ.get("BOX_URL") and os.environ.get("BOX_TOKEN")):
        raise Failure("executor_unavailable")
    adapter = Claude(os.environ["BOX_URL"], os.environ["BOX_TOKEN"], world.sandbox.workdir)
    yield adapter
    await adapter.http.aclose()
