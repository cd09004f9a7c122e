"""Threads, turns and items as `codex app-server` stores and describes them."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from delegate_check.fakes.sandbox.codex_home import DEFAULT_MODEL
from delegate_check.fakes.sandbox.protocols.app_server_params import SANDBOX_TYPES
from delegate_check.fakes.sandbox.protocols.peer import Json
from delegate_check.fakes.sandbox.replies import Usage
from delegate_check.fakes.sandbox.threads import Thread, Turn

_STATUSES = {"running": "inProgress", "completed": "completed", "failed": "failed", "killed": "interrupted"}
_SANDBOX_DEFAULTS: dict[str, Json] = {
    "readOnly": {"networkAccess": False},
    "workspaceWrite": {
        "writableRoots": [],
        "networkAccess": False,
        "excludeTmpdirEnvVar": False,
        "excludeSlashTmp": False,
    },
    "externalSandbox": {"networkAccess": "restricted"},
}


def nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


def user_message(item_id: str, texts: list[str], client_id: str | None = None) -> Json:
    content = [{"type": "text", "text": text, "text_elements": []} for text in texts]
    return {"type": "userMessage", "id": item_id, "clientId": client_id, "content": content}


def agent_message(item_id: str, text: str) -> Json:
    unknown = nulls("moderation phase memoryCitation delivery questions")
    return {"type": "agentMessage", "id": item_id, "text": text, **unknown}


def token_counts(usage: Usage) -> Json:
    return {
        "totalTokens": usage.input + usage.output,
        "inputTokens": usage.input,
        "cachedInputTokens": usage.cached,
        "cacheWriteInputTokens": 0,
        "outputTokens": usage.output,
        "reasoningOutputTokens": usage.reasoning,
    }


@dataclass
class Settings:
    cwd: str
    model: str = DEFAULT_MODEL
    provider: str = "openai"
    approval_policy: str = "on-request"
    reviewer: str = "user"
    chosen_sandbox: Json | None = None

    @property
    def sandbox(self) -> Json:
        chosen = self.chosen_sandbox or {"type": "readOnly"}
        return {**_SANDBOX_DEFAULTS.get(chosen["type"], {}), **chosen}

    @property
    def sandbox_mode(self) -> str:
        modes = (mode for mode, kind in SANDBOX_TYPES.items() if kind == self.sandbox["type"])
        return next(modes, "danger-full-access")

    def apply_config(self, config: Mapping[str, Any]) -> None:
        """The keys of `config.toml`."""
        self.model = str(config.get("model", self.model))
        self.provider = str(config.get("model_provider", self.provider))
        self.approval_policy = str(config.get("approval_policy", self.approval_policy)).replace("failure", "request")
        self.reviewer = str(config.get("approvals_reviewer", self.reviewer))
        if kind := SANDBOX_TYPES.get(str(config.get("sandbox_mode"))):
            self.chosen_sandbox = {"type": kind}

    def apply_params(self, params: Json, *, of_turn: bool = False) -> None:
        """What a turn overrides stays so for later turns."""
        keys = {"model": "model", "approvalPolicy": "approval_policy", "approvalsReviewer": "approvals_reviewer"}
        if of_turn:
            self.chosen_sandbox = params.get("sandboxPolicy", self.chosen_sandbox)
        else:
            self.apply_config(params.get("config", {}))
            keys |= {"modelProvider": "model_provider", "sandbox": "sandbox_mode"}
        self.apply_config({key: params[name] for name, key in keys.items() if name in params})

    def describe(self) -> Json:
        return {
            "model": self.model,
            "modelProvider": self.provider,
            "cwd": self.cwd,
            "runtimeWorkspaceRoots": [self.cwd],
            "approvalPolicy": self.approval_policy,
            "approvalsReviewer": self.reviewer,
            "sandbox": self.sandbox,
            "activePermissionProfile": None if self.chosen_sandbox else {"id": ":read-only", "extends": None},
            "disabledPluginIds": [],
            "instructionSources": [],
            "multiAgentMode": "explicitRequestOnly",
            **nulls("serviceTier reasoningEffort"),
        }


@dataclass
class TurnRecord:
    id: str
    root_id: str
    """For a sub-agent's turn, the turn that started the sub-agent."""
    turn: Turn
    started_at: float
    ended_at: float | None = None
    items: list[Json] = field(default_factory=list)
    """Those that were completed."""
    error: Json | None = None

    @property
    def last_message(self) -> list[Json]:
        return [item for item in self.items if item["type"] == "agentMessage" and item["text"].strip()][-1:]

    def describe(self, view: str = "notLoaded") -> Json:
        prompt = [item for item in self.items if item["type"] == "userMessage"][:1]
        ended = self.ended_at
        return {
            "id": self.id,
            "clientTurnId": None,
            "rootTurnId": self.root_id,
            "items": {"notLoaded": [], "summary": prompt + self.last_message, "full": self.items}[view],
            "itemsView": view,
            "status": _STATUSES[self.turn.state],
            "error": self.error,
            "startedAt": int(self.started_at),
            "completedAt": None if ended is None else int(ended),
            "durationMs": None if ended is None else int((ended - self.started_at) * 1000),
        }


@dataclass(eq=False)
class CodexThread:
    thread: Thread
    settings: Settings
    created_at: float
    version: str
    originator: str
    source: str | Json = "vscode"
    parent_id: str | None = None
    ephemeral: bool = False
    archived: bool = False
    name: str | None = None
    turns: list[TurnRecord] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.thread.id

    @property
    def preview(self) -> str:
        return self.turns[0].turn.prompt if self.turns else ""

    def token_usage(self, last: Usage) -> Json:
        total = sum((record.turn.usage for record in self.turns), Usage())
        return {"total": token_counts(total), "last": token_counts(last), "modelContextWindow": 258_400}

    def describe(self, status: Json | None, *, with_turns: bool = False) -> Json:
        """`status` is None for a thread that this process has not loaded."""
        cwd, created = self.settings.cwd, datetime.fromtimestamp(self.created_at, UTC)
        path = f"sessions/{created:%Y/%m/%d}/rollout-{created:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        updated_at = int(self.turns[-1].started_at if self.turns else self.created_at)
        return {
            "id": self.id,
            "sessionId": self.parent_id or self.id,
            "parentThreadId": self.parent_id,
            "environments": status and [{"environmentId": "local", "cwd": cwd, "runtimeWorkspaceRoots": [cwd]}],
            "preview": self.preview,
            "ephemeral": self.ephemeral,
            "historyMode": "paginated",
            "modelProvider": self.settings.provider,
            "model": self.settings.model,
            "createdAt": int(self.created_at),
            "updatedAt": updated_at,
            "recencyAt": updated_at,
            "status": status or {"type": "notLoaded"},
            "path": None if self.ephemeral else posixpath.join(self.thread.home, path),
            "cwd": cwd,
            "cliVersion": self.version,
            "originator": self.originator,
            "source": self.source,
            "canAcceptDirectInput": True if status else None,
            "name": self.name,
            "daybreakProgramPropagationEnrolled": False if status else None,
            "turns": [record.describe("full") for record in self.turns] if with_turns else [],
            **nulls("extra forkedFromId attachedToThreadId section sectionEnteredAt projectId reasoningEffort"),
            **nulls("threadSource agentNickname agentRole gitInfo daybreakEnabled"),
        }
