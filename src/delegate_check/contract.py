"""The DelegatedExecutor vocabulary. Subjects may define their own copies: everything is matched by shape."""

from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class DelegationRequest:
    """A task to hand over. `metadata` is for the executor alone and is never sent on."""

    operation_id: str
    project_id: str
    task: str
    initiator_run_id: str | None = None
    context_refs: tuple[dict[str, Any], ...] = ()
    budget: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DelegationHandle:
    """What the host stores to find the work again, possibly from another process."""

    operation_id: str
    executor_key: str
    session_id: str | None = None
    turn_id: str | None = None
    external_ref: str | None = None
    external_url: str | None = None
    remote_status: str | None = None


@dataclass(frozen=True)
class DelegationResult:
    """What the worker delivered. `error_code` is set when the remote work failed."""

    summary: str | None = None
    text: str | None = None
    artifacts: tuple[dict[str, Any], ...] = ()
    usage: dict[str, Any] = field(default_factory=dict)
    remote_status: str | None = None
    error_code: str | None = None


class DelegationError(RuntimeError):
    """A structured failure. Any exception with a non-empty string `error_code` counts as one."""

    def __init__(self, message: str, error_code: str = "delegation_failed") -> None:
        super().__init__(message)
        self.error_code = error_code


class DelegatedExecutor(Protocol):
    """Hands a task to an outside party, and later reads its result."""

    key: str

    def capabilities(self) -> dict[str, bool]:
        """`multi_turn`: the session can be continued. `remote_artifacts`: artifacts are URL references only."""

    async def dispatch(self, request: DelegationRequest) -> DelegationHandle:
        """Start the work. May be called again with the same request."""

    async def status(self, handle: DelegationHandle) -> str | None:
        """The remote's own status word, or None when there is nothing to read. Changes nothing."""

    async def collect(self, handle: DelegationHandle) -> DelegationResult:
        """The result of that operation, or a structured failure."""
