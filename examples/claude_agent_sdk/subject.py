"""An executor on claude-agent-sdk. A turn is a task of this process, and its outcome a file."""

import asyncio
import json
import uuid
from collections import Counter

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    ClaudeSDKError,
    ResultMessage,
    SystemMessage,
    UserMessage,
    query,
)

from delegate_check import executor
from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult

LOST = {"remote_status": "failed", "error_code": "coding_turn_lost"}


class AgentSdkExecutor:
    key = "claude"

    def __init__(self, folder, **options):
        self.folder, self.options, self.running = folder, options, {}

    def capabilities(self):
        return {"multi_turn": True, "remote_artifacts": False}

    async def dispatch(self, request):
        session = str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps([request.project_id, request.operation_id])))
        handle = DelegationHandle(request.operation_id, self.key, session_id=session, turn_id=session)
        # The CLI refuses a session id that it has seen, so even a retry after a crash cannot do the work twice.
        return self.start(handle, request.task, session_id=session)

    async def follow_up(self, handle, task):
        later = DelegationHandle(handle.operation_id, self.key, session_id=handle.session_id, turn_id=str(uuid.uuid4()))
        return self.start(later, task, resume=handle.session_id)

    async def cancel(self, handle):
        if running := self.running.get(handle.turn_id):
            self.store(handle, remote_status="cancelled", error_code="coding_turn_cancelled")
            running.cancel()

    async def status(self, handle):
        if handle.turn_id in self.running:
            return "running"
        return (await self.collect(handle)).remote_status if self.path(handle).exists() else None

    async def collect(self, handle):
        if handle.turn_id in self.running:
            raise DelegationError("The turn is still running.", "delegation_not_ready")
        if not self.path(handle).exists():
            raise DelegationError("The handle names no known turn.", "coding_turn_not_found")
        return DelegationResult(**json.loads(self.path(handle).read_bytes()))

    def start(self, handle, task, **session):
        path = self.path(handle)
        if handle.turn_id not in self.running and (not path.exists() or json.loads(path.read_bytes()) == LOST):
            self.store(handle, **LOST)  # It stands if this process dies.
            self.running[handle.turn_id] = running = asyncio.create_task(self.run(handle, task, session))
            running.add_done_callback(lambda _: self.running.pop(handle.turn_id))
        return handle

    async def run(self, handle, task, session):
        permissions = {"permission_mode": "acceptEdits", "allowed_tools": ["Bash"]}
        options = ClaudeAgentOptions(cwd=self.folder, verbatim_prompts=True, **permissions, **session, **self.options)
        pieces, usage, text, reason = [], Counter(), None, None
        try:
            # To the end, and not to the first result: work in the background brings another.
            async for message in query(prompt=task, options=options):
                if isinstance(message, ResultMessage):
                    usage.update({name: count for name, count in message.usage.items() if isinstance(count, int)})
                    text, pieces = None if message.is_error else "".join(pieces).strip(), []
                    reason = message.result if message.is_error else None
                elif isinstance(message, AssistantMessage):
                    pieces += [block.text for block in message.content if hasattr(block, "text")]
                elif isinstance(message, SystemMessage) and message.subtype == "init":
                    text = None  # Another round begins, so the result so far was not the last word.
                elif isinstance(message, UserMessage) and message.tool_use_result is not None:
                    pieces = []
        except ClaudeSDKError as error:
            text, reason = None, reason or str(error)
        status = {"remote_status": "completed"} if text else {"remote_status": "failed", "error_code": "coding_failed"}
        self.store(handle, text=text, summary=reason, usage=usage, **status)

    def store(self, handle, **outcome):
        self.path(handle).write_text(json.dumps(outcome))

    def path(self, handle):
        return self.folder / f"{uuid.uuid5(uuid.NAMESPACE_URL, f'{handle.session_id} {handle.turn_id}')}.json"


@executor(
    backend="sandbox",
    follow_up=lambda adapter, handle, text: adapter.follow_up(handle, text),
    cancel=lambda adapter, handle: adapter.cancel(handle),
    forget=lambda adapter, handle: adapter.path(handle).unlink(),
)
def subject(world):
    # Outside the simulation, only a program that is found on PATH can be replaced.
    return AgentSdkExecutor(world.state_dir)
