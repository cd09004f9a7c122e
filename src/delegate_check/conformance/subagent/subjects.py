"""The reference runtime as a subject, once for each policy."""

import json
from typing import Any

from delegate_check.conformance.subagent.case import Case
from delegate_check.conformance.subagent.declaration import PROMISES
from delegate_check.conformance.subagent.decorator import subagents
from delegate_check.references.subagents import (
    Agent,
    ChatClient,
    Context,
    FileTools,
    InheritingRuntime,
    Limits,
    ReadOnlyRuntime,
    Runtime,
    Tool,
)
from delegate_check.scenarios.subject import Subject

_TIMEOUT_SECONDS = 600
_APPROVALS = {"approval-is-per-action", "lost-approval-fails"}
_STRUCTURED_RESULTS = {"failure-classified", "invalid-output-degrades"}
_SHARED: dict[str, Any] = {
    "steps_argument": "max_steps",
    "read_file": {"tool": "read_file", "arguments": {"path": "{path}"}},
    "write_file": {"tool": "write_file", "arguments": {"path": "{path}", "content": "{content}"}},
    "transcripts": lambda case: [path.read_text() for path in sorted(case.state_dir.glob("*.json"))],
}


def subject_of(
    runtime: type[Runtime], *, agent: type[Agent] = Agent, files: type[FileTools] = FileTools, name: str = ""
) -> Subject:
    """Declare `runtime` as a subject, with the promises and limits of the policy that it derives from."""

    async def run_case(case: Case) -> str:
        def load_tools() -> list[Tool]:
            tools = [Tool.of(tool, writes=name in case.writing_tools) for name, tool in case.tools.items()]
            for server, provided in case.servers.items():
                tools += [
                    Tool.of(tool, writes=name in case.writing_tools, server=server) for name, tool in provided.items()
                ]
            return [*tools, *files(case.workspace).tools()]

        parent = case.parent
        context = Context(
            model=parent.model or "",
            instructions=parent.instructions,
            tools=frozenset(parent.tools or ()),
            servers=frozenset(parent.servers or ()),
            gated=frozenset(parent.gated),
            auto_approve=parent.auto_approve,
            skills=frozenset(parent.skills),
            children=tuple(parent.children),
        )
        running = runtime(
            ChatClient(f"{case.model_url}/v1", case.token, timeout_seconds=_TIMEOUT_SECONDS),
            load_tools=load_tools,
            approve=case.approve,
            definitions=case.children,
            skills=case.skills,
            limits=Limits(**case.limits.model_dump(exclude_unset=True, exclude={"seconds", "state_paths"})),
            observe=case.observe,
            transcripts=case.state_dir,
            build_agent=agent,
        )
        return await running.build(context).run(case.prompt)

    run_case.__name__ = name or runtime.__name__
    declared = _inheriting() if issubclass(runtime, InheritingRuntime) else _read_only()
    return subagents(**_SHARED, **declared)(run_case)


def _inheriting() -> dict[str, Any]:
    return {
        "promises": _all_but({"result-clipped"}),
        "limits": {"depth": 2, "steps": 6, "step_ceiling": 12, "concurrency": 4}
        | {"handoff_characters": 0, "summary_characters": 2000, "seconds": _TIMEOUT_SECONDS},
        "batch": {"tool": "delegate_batch", "arguments": {"tasks": "{tasks}"}},
        "failure_code": lambda result: json.loads(result).get("error", {}).get("code"),
    }


def _read_only() -> dict[str, Any]:
    return {
        "promises": _all_but(_APPROVALS | _STRUCTURED_RESULTS),
        "limits": {"depth": 1, "steps": 3, "step_ceiling": 8, "concurrency": 1}
        | {"handoff_characters": 300, "result_characters": 4000, "seconds": _TIMEOUT_SECONDS},
    }


def _all_but(names: set[str]) -> list[str]:
    return sorted(set(PROMISES) - names)


inheriting = subject_of(InheritingRuntime, name="inheriting")
read_only = subject_of(ReadOnlyRuntime, name="read_only")
