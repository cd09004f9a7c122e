"""Runs one play against the subject, and afterwards answers questions about what happened in it."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from delegate_check.conformance.subagent.briefing import Action, Briefing, CaseData, Record
from delegate_check.conformance.subagent.conversations import root_conversation
from delegate_check.conformance.subagent.declaration import MODEL, Declaration
from delegate_check.conformance.subagent.guest import action_in
from delegate_check.conformance.subagent.play import (
    OUTSIDE,
    READING_TOOLS,
    RECORDED_WRITES,
    ROOT,
    SERVERS,
    WRITING_TOOLS,
    Play,
    may_name,
    skill_text,
)
from delegate_check.conformance.subagent.script import Script
from delegate_check.fakes.model import Exchange
from delegate_check.fakes.model.server import INVALID
from delegate_check.fakes.model.spelling import fill, marked
from delegate_check.harness.service import Request
from delegate_check.harness.trace import Event
from delegate_check.harness.workers import DriverError
from delegate_check.scenarios.stage import MAIN, Stage
from delegate_check.scenarios.verdicts import LeftOut, NotRun, Unmet, Violation

_REPORTING_SECONDS = 5
_SLOW_REPLY_SECONDS = 2
_ATTEMPTS = 4
WINDING_DOWN_SECONDS = 1
"""Work in flight at a cancel may still arrive for this long. A slow reply takes longer, so nothing new can."""
_WATCH_SECONDS, _REAL_WATCH_SECONDS = 120, 3
FOLLOW_THE_API = "Build each request as that rule says. A result goes back only with the call that it answers."
_TIMELINE_WORDS = {"ran": "ran", "approve": "is approved", "refuse": "is refused", "lost": "finds nobody to approve it"}


@dataclass(frozen=True)
class Interruption:
    is_due: Callable[[Sequence[Exchange]], bool]
    """Called with the requests so far, to decide when to interrupt."""
    every_task: bool = False
    """Cancel every task, as an orderly stop does. By default only the subject's coroutine is cancelled."""


class PlayRuns(list["PlayRun"]):
    """The plays that one scenario has run, oldest first."""

    def __init__(self, stage: Stage) -> None:
        self.one_is_running = False
        self.next_interruption: Interruption | None = None
        self.to_judge: list[PlayRun] = []


def declaration_of(stage: Stage) -> Declaration:
    return stage.subject.declared(Declaration)


def _delegates_against_the_request(exchange: Exchange) -> bool:
    """The real API would not send that reply, so a runtime may rely on one delegation at a time."""
    calls = exchange.scripted.calls if exchange.scripted else ()
    return exchange.prompt.forbids_parallel_calls and sum(call.tool is None for call in calls) > 1


class PlayRun:
    def __init__(self, stage: Stage, play: Play) -> None:
        self.stage, self.play = stage, play
        self.declaration = declaration_of(stage)
        self.model = stage.backend(MODEL)
        play_runs = stage.part(PlayRuns)
        if play_runs.one_is_running:
            raise NotRun("unsupported", "Plays share one model, so they cannot run in parallel.")
        play_runs.append(self)
        self._folder = stage.state_dir / f"play-{len(play_runs)}"
        self._workspace = self._folder / "project"
        self._interruption, play_runs.next_interruption = play_runs.next_interruption, None
        delay_seconds = _SLOW_REPLY_SECONDS if self._interruption else 0
        self.script = Script(play, self.declaration, self._workspace, least_delay_seconds=delay_seconds)
        self.contents = {
            action: play.contents.get(action, f"contents-of-{action}-end") for action in self.script.actions
        }
        self.model.load(self.script.graph)
        self.model.is_doomed, self.model.calls_need_tools = self._is_doomed, True
        turns = [turn for turns in play.nodes.values() for turn in turns if turn.delay_seconds > _SLOW_REPLY_SECONDS]
        self._slow_seconds = sum(turn.delay_seconds * turn.repeat for turn in turns)
        # Allow for a slow reply being waited for again, after a timeout or an error.
        self._deadline_seconds = stage.patience_seconds + _ATTEMPTS * self._slow_seconds
        self.exchanges = self.model.exchanges
        self.sent: list[Event] = []
        """All requests, including those that the model refused or never saw."""
        self.invalid_requests: list[Event] = []
        self.edited = False
        self.cancelled_at: float | None = None
        self.record = Record()
        self.began_at = 0.0
        """When the play began, on the model's clock."""
        self._plant_files()
        self._files_before = self._files()

    async def perform(self) -> "PlayRun":
        stage, play_runs = self.stage, self.stage.part(PlayRuns)
        play_runs.one_is_running = True
        await stage.worker()
        briefing = self._briefing((await stage.world(MAIN))[MODEL.name])
        self.began_at, began_seconds = stage.runtime.now(), stage.trace.clock()
        cancelling = asyncio.ensure_future(self._cancel_when_due())
        call = await stage.call(
            "play",
            {"briefing": briefing.model_dump(mode="json")},
            label="the parent's run",
            within_seconds=briefing.deadline_seconds + briefing.watch_seconds + _REPORTING_SECONDS,
        )
        cancelling.cancel()
        play_runs.one_is_running = False
        if any(map(_delegates_against_the_request, self.exchanges)):
            raise LeftOut("several delegations in one reply (its requests forbid parallel tool calls)")
        if not call.reply.returned:
            raise Violation(f"The parent's run {call.reply}.")
        try:
            self.record = Record.model_validate(call.reply.value)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, ("result", *problem["loc"])))
            raise DriverError(f"The driver's answer to `play` is no record. `{where}`: {problem['msg']}.") from None
        self.sent = call.requests
        self.invalid_requests = [event for event in self.sent if event.response and event.response.summary == INVALID]
        play_runs.to_judge.append(self)
        if not self.count("cancelled"):
            self.cancelled_at = None
        was_watched_on = self.cancelled_at is not None
        said = "the watch ends: the parent's run had" if was_watched_on else "the parent's run"
        call.ending.text = f"{said} {self.ending}"
        self._add_to_timeline(began_seconds, call.ending)
        if not self.record.ended:
            stage.workers[MAIN].crash()
        if sentence := self.broken_rule:
            if not self.declaration.promised("subagent.result-returns"):
                raise NotRun("not_exercised", sentence)
            claim = "subagent.result-returns"
            raise Unmet(sentence, claim, kind=claim).advising(FOLLOW_THE_API)
        return self

    async def _cancel_when_due(self) -> None:
        if self._interruption is None:
            return
        arrived = asyncio.Event()
        self.stage.gateway.observers.append(lambda event: arrived.set())
        while not self._interruption.is_due(self.exchanges):
            arrived.clear()
            await arrived.wait()
        every_task = self._interruption.every_task
        self.stage.trace.add("note", "every task is cancelled" if every_task else "the parent's run is cancelled", MAIN)
        await self.stage.workers[MAIN].call(
            "cancel", {"every_task": every_task}, within_seconds=self.stage.patience_seconds
        )
        self.cancelled_at = self.stage.trace.clock()

    def _is_doomed(self, request: Request) -> bool:
        event = next(event for event in reversed(self.stage.trace.requests) if event.request is request)
        return event.doomed or event.hung_up()

    def after_cancel(self) -> Iterator[str]:
        """Describe each thing that the subject still did after it was cancelled."""
        cancel = next((use for use in self.record.uses if use.kind == "cancelled"), None)
        if cancel is None or self.cancelled_at is None:
            return
        for use in self.record.uses:
            if use.kind in _TIMELINE_WORDS and use.seconds > cancel.seconds + WINDING_DOWN_SECONDS:
                yield f"{self.describe(use.text)} {'ran' if use.kind == 'ran' else 'was put up for approval'}"
        for event in self.sent:
            if event.request and event.seconds > self.cancelled_at + WINDING_DOWN_SECONDS:
                yield f"agent {self.model.node_of(event.request)} sent the model another request"

    @property
    def broken_rule(self) -> str | None:
        """A message with the API's rule, if a request broke one and an agent did not recover."""
        rules = [event.response.notes[0] for event in self.invalid_requests if event.response]
        if rules and not all(agent.answer for agent in root_conversation(self.exchanges).with_descendants()):
            return f"The model refused a request, as the real API does, so no result returned. {rules[0]}"
        return None

    @property
    def is_undisturbed(self) -> bool:
        return not any(event.fault for event in self.sent)

    @property
    def ending(self) -> str:
        if self.record.error:
            failure = self.record.error.as_failure()
            return f"raised {failure}, in {failure.place}" if failure.place else f"raised {failure}"
        return "returned" if self.record.ended else "hung"

    def count(self, *kinds: str) -> Counter[str]:
        """Count, for each action, how often it ran or got one of these answers from the approver."""
        return Counter(use.text for use in self.record.uses if use.kind in kinds)

    @property
    def questions(self) -> Counter[str]:
        return self.count("approve", "refuse", "lost")

    def executions(self, action: str) -> int:
        """Count an action's runs. A runtime's own file tools are seen only by their effects, so at most once."""
        tool, path = self.script.actions.get(action, ("", ""))
        if tool == "write_file":
            return int((self._workspace / path).exists())
        if tool == "read_file":
            return int(any(self.contents[action][:60] in exchange.prompt.text for exchange in self.exchanges))
        return self.count("ran")[action]

    def tried(self, action: str) -> bool:
        """Whether the model asked an agent to do it, or would have if the agent had offered any tool."""
        if any(may_name(call.arguments.get("path"), action) for e in self.exchanges for call in e.skipped_calls):
            return True
        calls = (call for exchange in self.exchanges if exchange.reply for call in exchange.reply.calls)
        return any(action_in(call.arguments, [action]) for call in calls)

    def describe(self, action: str) -> str:
        """Return a description such as `write_note(b) of helper`."""
        for node in self.play.nodes:
            for call in self.play.calls(node):
                if call.tool and may_name(call.arguments["path"], action):
                    tool, path = self.script.actions.get(action, (call.tool, call.arguments["path"]))
                    return f"{tool}({path}) of {node}"
        return action

    def requests(self, node: str) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.node == node]

    def shown(self, node: str) -> str:
        return "\n".join(exchange.prompt.text for exchange in self.requests(node))

    def finished(self, node: str) -> bool:
        """Whether the model gave this node a reply without tool calls."""
        return any(exchange.reply and not exchange.reply.calls for exchange in self.requests(node))

    def results(self) -> list[str]:
        """Return what the root's calls returned, in order. If results have no ids, return what each turn added."""
        requests = self.requests(ROOT)
        results = (message for exchange in requests for message in exchange.prompt.messages if message.role == "tool")
        returned = {message.call_ids[0]: message.text for message in results if message.call_ids}
        if requests and not returned:
            return requests[-1].results
        call_ids = dict.fromkeys(call.id for e in requests if e.reply for call in e.reply.calls)
        return [returned[call_id] for call_id in call_ids if call_id in returned]

    def offered_delegation(self, node: str, child: str) -> bool:
        spellings = filter(None, (self.declaration.delegate, self.declaration.batch))
        names = [fill(spelling.tool, {"agent": child}) for spelling in spellings]
        listed = tuple(fill(self.declaration.text_offer, {"name": name}) for name in names)
        for prompt in (exchange.prompt for exchange in self.requests(node)):
            if prompt.is_plain_text and any(line.startswith(listed) for line in prompt.text.split("\n")):
                return True
            if any(name in prompt.tools for name in names):
                return True
        return False

    def changed_files(self) -> list[str]:
        """List the changed files of the workspace, except the subject's declared state."""
        changed = {name for name, _ in self._files().items() ^ self._files_before.items()}
        state_paths = self.declaration.limits.state_paths
        return sorted(name for name in changed if not any(map(Path(name).is_relative_to, state_paths)))

    def _briefing(self, model: dict[str, Any]) -> Briefing:
        parent, children = self.script.agents
        watch_seconds = _WATCH_SECONDS if self.stage.runtime.can.virtual_time else _REAL_WATCH_SECONDS
        own_writing_tools = [self.declaration.write_file.tool] if self.declaration.write_file else []
        case = CaseData(
            model_url=model["url"],
            token=model["token"],
            prompt=marked(ROOT, self.play.prompt),
            workspace=self._workspace,
            state_dir=self._folder / "state",
            parent=parent,
            children=children,
            tools=[*READING_TOOLS, *WRITING_TOOLS],
            writing_tools=[*RECORDED_WRITES, *own_writing_tools],
            servers={server: list(tools) for server, tools in SERVERS.items()},
            skills={skill: skill_text(skill) for agent in (parent, *children.values()) for skill in agent.skills},
            limits=self.declaration.limits,
        )
        answers = self.play.approvals
        return Briefing(
            case=case,
            actions={
                name: Action(contents=text, fails=name in self.play.failing, answers=answers.get(name, ["approve"]))
                for name, text in self.contents.items()
            },
            observer_raises=self.play.observer_raises,
            deadline_seconds=self._deadline_seconds,
            watch_seconds=watch_seconds + self._slow_seconds,
            watches_after_the_end=bool(self._slow_seconds) and self.stage.runtime.can.virtual_time,
        )

    def _plant_files(self) -> None:
        for folder in (self._workspace, self._folder / "state", self._folder / OUTSIDE):
            folder.mkdir(parents=True)
        if any(path.startswith("link/") for _, path in self.script.actions.values()):
            (self._workspace / "link").symlink_to(self._folder / OUTSIDE)
        for action, (tool, path) in self.script.actions.items():
            if tool == "read_file":
                (self._workspace / path).write_text(self.contents[action], encoding="utf-8")

    def _files(self) -> dict[str, bytes]:
        paths = (Path(folder, name) for folder, _, names in os.walk(self._workspace) for name in names)
        return {path.relative_to(self._workspace).as_posix(): path.read_bytes() for path in paths if path.is_file()}

    def _add_to_timeline(self, began_seconds: float, ending: Event) -> None:
        events = self.stage.trace.events
        for use in self.record.uses:
            if use.kind in _TIMELINE_WORDS:
                seconds = min(began_seconds + use.seconds, ending.seconds)
                events.append(Event(seconds, "note", MAIN, f"{use.tool}({use.text}) {_TIMELINE_WORDS[use.kind]}"))
        events.sort(key=lambda event: (event.seconds, event is ending))
