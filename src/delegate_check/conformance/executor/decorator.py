"""The `@executor` decorator."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from delegate_check.engine.catalog.suites import find_backend
from delegate_check.engine.common.declaring import require_deadline
from delegate_check.scenarios.backend import Backend
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.subject import OwnCheck, Subject

from .declaration import HOOKS, ExecutorDeclaration, Hook
from .guest import executor_subject, plain


def executor(
    *,
    backend: str | Callable[..., Backend] | None = None,
    server: Callable[[str, str], Any] | None = None,
    env: Mapping[str, str] | None = None,
    deadline_seconds: float = 3600.0,
    concurrent_dispatch: bool = False,
    at_most_once: bool = False,
    dispatch_only: bool = False,
    metadata: Mapping[str, Any] | None = None,
    enqueue: Hook | None = None,
    worker: Hook | None = None,
    follow_up: Hook | None = None,
    cancel: Hook | None = None,
    forget: Hook | None = None,
    checks: Iterable[OwnCheck] = (),
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare a factory that takes a World and builds a DelegatedExecutor.

    backend: the name of one of our fakes, such as "multica", or a class that implements Backend.
    server(url, token): for "a2a", builds your real server, which then stands in for the fake. See docs/a2a.md.
    env: variables to set before the factory runs, such as {"MY_URL": "{multica.url}"}.
    deadline_seconds: every call ends within this, even if the backend never answers.
    concurrent_dispatch: a promise that two overlapping dispatches of one operation make one work item.
    at_most_once: after an unknown outcome the adapter may refuse for good, and never creates again.
    dispatch_only: there is no `status` or `collect`, on purpose.
    metadata: what the adapter needs in `request.metadata`, such as {"workdir": "{sandbox.workdir}"}.
    enqueue(executor, handle): what the host calls once it has stored the handle.
    worker(executor): works off queued turns. It runs in the background, and again whenever it returns.
    follow_up(executor, handle, text): continues the session, and gives the new turn's handle.
    cancel(executor, handle): stops the turn.
    forget(executor, handle): drops the adapter's own record of the work.
    checks: your own steps and invariants.
    """
    given = dict(zip(HOOKS, (enqueue, worker, follow_up, cancel, forget), strict=True))
    hooks = {name: hook for name, hook in given.items() if hook is not None}
    for name, hook in hooks.items():
        if not callable(hook):
            raise BadInput(f"`{name}` must be a function, and it is {hook!r}.")
    require_deadline(deadline_seconds)
    if not isinstance(metadata, Mapping | None) or plain(metadata) != metadata:
        raise BadInput("`metadata` maps text to what JSON can hold: text, numbers, booleans, None, lists and dicts.")
    kind = None if backend is None else find_backend(backend)
    if server is not None:
        if not (kind and kind.on_server and callable(server)):
            raise BadInput('`server` is a class, for backend="a2a". Give a backend of your own a `start` method.')
        kind = kind.on_server(server)
    declaration = ExecutorDeclaration(
        kind, hooks, concurrent_dispatch, at_most_once, dispatch_only, metadata=metadata or {}
    )
    return lambda factory: executor_subject(factory, declaration, env or {}, deadline_seconds, checks)
