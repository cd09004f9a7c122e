"""Makes a DelegatedExecutor of a framework's one call, `ask(url, token, task)`, which returns when the work ends.

`ask` gives the task's id, the text and the files' URLs, or raises. The glue adds no retry, no search for earlier work
and no reading of the protocol: those are the framework's to do.
"""

import hashlib
import json
import os

import httpx

from delegate_check import executor
from delegate_check.contract import DelegationError, DelegationHandle, DelegationResult

TIMEOUT_SECONDS = 1800  # The frameworks' own are as short as 5 s, and would end most rows early.

os.environ.update(
    AGENT_FRAMEWORK_USER_AGENT_DISABLED="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
)


class NoAnswer(Exception):
    """The framework's result says that the task ended, or waits, without an answer. Give the state, then any reason."""


def http_client(token):
    return httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_SECONDS)


class Glue:
    key = "a2a"

    def __init__(self, ask, url, token, folder):
        self.ask, self.url, self.token, self.folder = ask, url, token, folder

    def capabilities(self):
        return {"multi_turn": False, "remote_artifacts": True}

    async def dispatch(self, request):
        path = self.path(request)
        if not path.exists():
            path.write_text("")  # None of the clients can look for earlier work, so each operation gets one attempt.
            path.write_text(json.dumps(await self.attempt(request.task)))
        if not path.read_text():
            raise DelegationError("An earlier attempt may have started the work.", "a2a_outcome_unknown")
        return DelegationHandle(request.operation_id, self.key, external_ref=json.loads(path.read_text()).get("id"))

    async def attempt(self, task):
        try:
            task_id, text, urls = await self.ask(self.url, self.token, task)
        except NoAnswer as ending:
            state, *reason = ending.args
            return {"error_code": "a2a_no_answer", "remote_status": state, "summary": "".join(reason)}
        except Exception as error:
            raise DelegationError(f"The client raised {type(error).__name__}.", "a2a_request_failed") from None
        artifacts = [{"kind": "url", "url": url} for url in urls]
        ending = {"remote_status": "completed"} if text or urls else {"error_code": "a2a_empty"}
        return {"id": task_id, "text": text, "artifacts": artifacts, **ending}

    async def status(self, handle):
        return (await self.collect(handle)).remote_status if self.path(handle).exists() else None

    async def collect(self, handle):
        if not self.path(handle).exists():
            raise DelegationError("The handle names no known operation.", "delegation_handle_invalid")
        stored = json.loads(self.path(handle).read_bytes())
        stored.pop("id", None)
        return DelegationResult(**{**stored, "artifacts": tuple(stored.get("artifacts", ()))})

    def path(self, operation):
        return self.folder / hashlib.sha256(operation.operation_id.encode()).hexdigest()


def as_subject(ask):
    @executor(backend="a2a", at_most_once=True)
    def subject(world):
        return Glue(ask, world.a2a.url, world.a2a.token, world.state_dir)

    return subject
