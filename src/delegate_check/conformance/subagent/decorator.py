"""The `@subagents` decorator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import filter as matching
from typing import Any

from pydantic import ValidationError

from delegate_check.conformance.subagent.case import Case
from delegate_check.conformance.subagent.declaration import MODEL, PROMISES, Declaration
from delegate_check.conformance.subagent.guest import SubagentGuest
from delegate_check.engine.common.declaring import with_env_and_checks
from delegate_check.scenarios.documents import BadInput, did_you_mean
from delegate_check.scenarios.subject import OwnCheck, Subject


def subagents(
    *,
    promises: str | Sequence[str],
    limits: Mapping[str, Any] | None = None,
    delegate: Mapping[str, Any] | None = None,
    batch: Mapping[str, Any] | None = None,
    batch_item: Mapping[str, Any] | None = None,
    steps_argument: str | None = None,
    read_file: Mapping[str, Any] | None = None,
    write_file: Mapping[str, Any] | None = None,
    final_answer: Mapping[str, Any] | None = None,
    fixed_tools: bool = False,
    text_call: str | None = None,
    text_offer: str | None = None,
    request_heading: str | None = None,
    failure_code: Callable[[str], Any] | None = None,
    transcripts: Callable[[Case], Any] | None = None,
    env: Mapping[str, str] | None = None,
    checks: Iterable[OwnCheck] = (),
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare a function, sync or async, that runs one case on a sub-agent runtime.

    `promises` names the `subagent` claims that the runtime means to keep; `*` is all. A spelling, such as
    `delegate`, is `{"tool": NAME, "arguments": {...}}`.
    docs/reference/subagent-options.md describes the case and each option.
    """
    options = {name: value for name, value in locals().items() if value is not None and name not in ("env", "checks")}
    declaration = _validated(options)

    def declare(run_case: Callable[..., Any]) -> Subject:
        subject = Subject("subagents", run_case, SubagentGuest, ("subagent",), (MODEL,), declaration)
        return with_env_and_checks(subject, env or {}, checks)

    return declare


def _validated(options: Mapping[str, Any]) -> Declaration:
    try:
        declaration = Declaration.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        raise BadInput(f"@subagents: {where}: {cause}." if where else f"@subagents: {cause}.") from None
    claims = [f"subagent.{name}" for name in PROMISES]
    for promise in declaration.promises:
        if not matching(claims, promise):
            raise BadInput(f"@subagents: the promise `{promise}` names no claim.{did_you_mean(promise, claims)}")
    return declaration
