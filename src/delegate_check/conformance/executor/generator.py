"""Scenarios that nobody scripted. Each switches on a few kinds of trouble, since a run with all of them finds little.

Whatever steps the shrinker deletes, what is left must still be fair to a correct executor. So steps are `optional`,
outcomes are `sound`, and `converge` stops the faults by itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from delegate_check.engine.common.generating import Data, Pick, ScenarioGenerator
from delegate_check.engine.common.stories import stories_of
from delegate_check.scenarios.basics import EVERY_FAULT
from delegate_check.scenarios.subject import Subject

from .declaration import ExecutorDeclaration
from .life import life_of

Move = Callable[[Pick, str], list[Data]]
"""Steps in which the remote changes, given an operation's name."""

_IDS = ("op-1", "op-10", "OP-1", "1", "op_1%", "任务-7", "a&b=c d", "9f1c2e7a-5b3d-4c8e-a6f0-1d2b3c4d5e6f", "x" * 200)
TASKS = (
    "Run the nightly dependency audit.",
    '整理季度报告 🚀\nKeep "quotes", a back\\slash and 100%.\n\n  Last line, indented.',
    "--help $(no-such-program) `nor-this-one` <b>bold</b> {braces}",
    "\nA blank first line, and one very long line: " + "word " * 60 + "end.",
)
REQUEST_FAULTS: tuple[Data, ...] = (
    *EVERY_FAULT,
    {"kind": "delay", "seconds": 0.5},
    {"kind": "proxy-error", "status": 429},
    {"kind": "proxy-error", "status": 200},
    {"kind": "reject", "status": 401},
    {"kind": "reject", "status": 503},
    {"kind": "proxy-error", "status": 503},
    {"kind": "reject", "status": 400, "echo": True},
    {"kind": "partition", "seconds": 90},
)
_PROCESS_FAULTS: tuple[Data, ...] = (
    {"kind": "crash"},
    {"kind": "crash", "after": True},
    {"kind": "pause", "seconds": 200},
    {"kind": "pause", "seconds": 200, "after": True},
)
_FAULTS_THAT_LEAVE_DOUBT: tuple[Data, ...] = (
    {"kind": "lose-response"},
    {"kind": "cut-response"},
    {"kind": "proxy-error", "status": 502, "after": True},
    {"kind": "crash", "after": True},
)
_RUNS_FOR_EACH_LIFE = 6
_FEATURES = (
    "faults",
    "faults",
    "crashes",
    "restarts",
    "parallel",
    "workers",
    "remote",
    "remote",
    "awkward",
    "latency",
    "recovery",
)
"""Each entry is on in half of the runs, so faults and remote changes are in three quarters."""
_PLACES = tuple(
    {key: value for key, value in (("when", when), ("at", at), ("times", times)) if value not in ("any", 1)}
    for when in ("any", "any", "create", "read")
    for at in (1, 1, 2, 3)
    for times in (1, 1, 2, "always")
    if when != "create" or at < 3
)


def _work(step: str, **arguments: Any) -> Move:
    return lambda pick, name: [{step: {"operation": name, **arguments, "optional": True}}]


_WORKER_MOVES = (_work("progress"), _work("finish"), _work("finish"), _work("fail"), _work("fail", how="cancelled"))


def _story(stories: Sequence[str], pick: Pick, name: str) -> list[Data]:
    return [{"story": {"operation": name, "name": pick(stories), "moves": pick((1, 2, 3, 9))}}]


class _Writer:
    def __init__(self, pick: Pick, declared: ExecutorDeclaration, backend_moves: Sequence[Move]) -> None:
        self.pick = pick
        # Only where a handle names its work item can we tell two operations with one text apart in every order.
        self.direct = not declared.may_queue
        self.overlap_promised = declared.concurrent_dispatch
        self.on = {feature for feature in _FEATURES if pick((False, True))}
        self.workers = ["main", "second"] if "workers" in self.on and self.direct else ["main"]
        self.operations = self._operations("abc"[: pick((1, 2, 2, 3))])
        stories = [
            story.name
            for story in (stories_of(declared.backend) if declared.backend else ())
            if not (story.before or (story.hits_all_work and len(self.operations) > 1))
        ]
        self.moves: list[Move] = [*_WORKER_MOVES, *backend_moves, lambda pick, name: [{"crowd": {"operation": name}}]]
        self.moves += [partial(_story, stories)] * len(self.moves)
        if "forget" in declared.hooks or not (declared.backend and declared.backend.needs_forget):
            self.moves.append(_work("delete"))
        self.dispatched: dict[str, None] = {}

    def _operations(self, names: str) -> dict[str, Data]:
        if "awkward" not in self.on:
            return {name: {} for name in names}
        first_id = self.pick(range(len(_IDS)))
        shared = self.pick((None, *TASKS)) if self.direct else None
        operations = {}
        for offset, name in enumerate(names):
            task = shared or f"{self.pick(TASKS)} (job {name.upper()})"
            size = self.pick(({}, {}, {}, {"pad_to": 50_000}))
            operations[name] = {"id": _IDS[(first_id - offset) % len(_IDS)], "task": task, **size}
        return operations

    def steps(self) -> list[Data]:
        kinds: list[Callable[[], list[Data]]] = [self.call] * 3
        kinds += [self.request_fault] * 2 if "faults" in self.on else []
        kinds += [self.process_fault] if "crashes" in self.on else []
        kinds += [self.restart] if "restarts" in self.on else []
        kinds += [self.remote] * 3 if "remote" in self.on else []
        kinds += [self.fault_in_recovery] * 2 if "recovery" in self.on else []
        kinds += [self.together] if "parallel" in self.on else []
        steps: list[Data] = [{"latency": {"factor": 20}}] if "latency" in self.on else []
        for _ in range(self.pick((2, 3, 5, 7, 10))):
            steps += self.pick(kinds)()
        return [*steps, {"converge": {}}]

    def call(self, name: str | None = None) -> list[Data]:
        name = name or self.pick(list(self.operations))
        step = self.pick(("dispatch", "status", "collect")) if name in self.dispatched else "dispatch"
        self.dispatched[name] = None
        arguments = {"operation": name, **(self.operations[name] if step == "dispatch" else {}), **self._worker()}
        return [{step: {**arguments, "outcome": "sound"}}]

    def request_fault(self) -> list[Data]:
        fault = {**self.pick(REQUEST_FAULTS), **self.pick(_PLACES), "optional": True}
        calls = [step for _ in range(3 if fault.get("times") == "always" else 1) for step in self.call()]
        return [{"fault": fault}, *calls, *([{"heal": {}}] if fault.get("times") == "always" else [])]

    def fault_in_recovery(self) -> list[Data]:
        """The first fault hides whether a create worked, and the second hits the subject's attempt to find out."""
        name = self.pick([one for one in self.operations if one not in self.dispatched] or list(self.operations))
        first = {**self.pick(_FAULTS_THAT_LEAVE_DOUBT), "when": "create", "optional": True}
        second = {**self.pick((*REQUEST_FAULTS, *_PROCESS_FAULTS)), "at": self.pick((1, 1, 2)), "optional": True}
        self.dispatched[name] = None
        dispatch = {"dispatch": {"operation": name, **self.operations[name], "outcome": "sound"}}
        return [{"fault": first}, dispatch, {"fault": second}, dispatch]

    def process_fault(self) -> list[Data]:
        fault = {**self.pick(_PROCESS_FAULTS), "at": self.pick((1, 2, 2, 3)), "optional": True}
        return [{"fault": fault}, *self.call()]

    def restart(self) -> list[Data]:
        return [{self.pick(("restart", "crash")): self._worker()}]

    def remote(self) -> list[Data]:
        first = [] if self.dispatched else self.call()
        name = self.pick(list(self.dispatched))
        return [*first, *self.pick(self.moves)(self.pick, name), *self.call(name)]

    def together(self) -> list[Data]:
        """One operation a branch, so two dispatches of it never overlap unless the subject promises that."""
        names = list(self.operations)
        branches = [self.call(name) for name in names]
        if self.overlap_promised:
            branches.append([{"dispatch": {"operation": "a", **self.operations["a"], "outcome": "sound"}}])
        if "remote" in self.on:
            branches[0] = [*self.pick(self.moves)(self.pick, names[0]), *branches[0]]
        return [{"parallel": branches}]

    def _worker(self) -> Data:
        worker = self.pick(self.workers)
        return {} if worker == "main" else {"worker": worker}


def scenarios(subject: Subject, backend_moves: Sequence[Move] = ()) -> ScenarioGenerator:
    declared = subject.declared(ExecutorDeclaration)

    def write(pick: Pick) -> list[Data]:
        if pick(range(_RUNS_FOR_EACH_LIFE)) == _RUNS_FOR_EACH_LIFE - 1:
            return [{"life": {"case": dict(life_of(subject).draw(pick))}}]
        return _Writer(pick, declared, backend_moves).steps()

    return write
