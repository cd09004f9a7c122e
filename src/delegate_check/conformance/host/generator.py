"""Generates scenarios of two or three workers and a few records, with crashes, pauses, lease expiry and clock steps.

Shrinking may drop any step, and a correct host must still pass what is left. So calls are `optional` and accept any
outcome, and `host.settle` stops the faults by itself. An operation is dispatched only once, because retrying it is the
service's job.
"""

from collections.abc import Callable, Sequence
from typing import get_args

from delegate_check.engine.common.generating import Data, Pick, ScenarioGenerator
from delegate_check.scenarios.basics import EVERY_FAULT
from delegate_check.scenarios.subject import Subject

from .cases import table_for
from .declaration import HostDeclaration
from .playing import SecondFault

# Each scenario turns on a random subset of these. With `pauses` or `clocks` a host cannot always avoid a duplicate.
# Without them, a duplicate is always the host's fault.
_FEATURES = ("faults", "crashes", "pauses", "clocks", "background", "queues", "database", "neighbour")
_Move = Callable[[], list[Data]]


class Writer:
    """The base of the host and sync generators. Each fault is followed by a `call` for it to affect."""

    more_faults: tuple[Data, ...]
    writes_per_call: int

    def __init__(self, pick: Pick, features: Sequence[str]) -> None:
        self.pick = pick
        self.features_on = {feature for feature in features if pick((False, True))}
        self.workers = ["main", "second", "third"][: pick((2, 2, 3))]

    def call(self, worker: str | None = None) -> list[Data]:
        raise NotImplementedError

    def weighted(self, *choices: tuple[_Move, int, str | None]) -> list[_Move]:
        """Repeat each (move, weight, feature) by its weight, and leave out those whose feature is off."""
        return [
            move
            for move, weight, feature in choices
            if not feature or feature in self.features_on
            for _ in range(weight)
        ]

    def in_either_order(self) -> list[str]:
        return self.workers[:: self.pick((1, -1))]

    def request_fault(self) -> list[Data]:
        fault = {**self.pick((*EVERY_FAULT, *self.more_faults)), "at": self.pick((1, 2, 3)), "optional": True}
        return [{"fault": fault}, *self.call()]

    def database_error(self) -> list[Data]:
        at = self.pick(range(1, self.writes_per_call + 1))
        return [{"fault": {"kind": "database-error", "at": at, "optional": True}}, *self.call()]

    def second_fault(self) -> Data:
        """Return the arguments that add a fault during a case's recovery, or no arguments."""
        kind = self.pick((None, *get_args(SecondFault)))
        return {"second_fault": kind, "second_fault_at": self.pick((1, 1, 2, 3, 4))} if kind else {}

    def step_clock(self) -> list[Data]:
        worker = self.pick(self.workers)
        stepped = {"step-clock": {"worker": worker, "seconds": self.pick((-300, -5, 5, 300))}}
        return [{"host.start": {"workers": [worker]}}, stepped, *self.call(worker)]


class _HostWriter(Writer):
    more_faults = ({"kind": "reject", "status": 500, "times": 3, "echo": True}, {"kind": "partition", "seconds": 200})
    writes_per_call = 6

    def __init__(self, pick: Pick, declared: HostDeclaration) -> None:
        super().__init__(pick, _FEATURES)
        immediate = [kind for kind in declared.executors if kind.immediate and "queues" not in self.features_on]
        self.backends = [kind.name for kind in immediate or declared.executors]
        self.table = table_for(declared)
        self.waiting = list("abc"[: pick((1, 1, 2, 3))])
        self.dispatched: list[str] = []

    def steps(self) -> list[Data]:
        if self.pick((False, False, False, True)):
            return [{"host.play-case": {"case": self.table.draw(self.pick), **self.second_fault()}}]
        kinds = self.weighted(
            (self.call, 1, None),
            (self.race, 2, None),
            (self.time_passes, 1, None),
            (self.request_fault, 2, "faults"),
            (self.crash, 3, "crashes"),
            (self.take_over, 2, "pauses"),
            (self.step_clock, 1, "clocks"),
            (self.background, 1, "background"),
            (self.slow_call, 1, "faults"),
            (self.database_error, 2, "database"),
            (self.fault_in_recovery, 2, "faults"),
        )
        steps = self.neighbour() if "neighbour" in self.features_on else []
        steps += [step for _ in range(self.pick((2, 3, 4, 6))) for step in self.pick(kinds)()]
        return [*steps, {"host.settle": {"collect": True}}, {"host.expect-no-secret": {}}]

    def call(self, worker: str | None = None, step: str | None = None, name: str | None = None) -> list[Data]:
        how = {"worker": worker or self.pick(self.workers), "outcome": "any", "optional": True}
        step = step or self.pick(("dispatch", "converge", "collect", "collect", "read"))
        if self.waiting and (step == "dispatch" or not self.dispatched):
            self.dispatched.append(name := self.waiting.pop(0))
            return [{"host.dispatch": {"operation": name, "backend": self.pick(self.backends), **how}}]
        if step in ("dispatch", "converge"):
            return [{"host.converge": how}]
        name = name or self.pick(self.dispatched)
        does = self.pick(("finish", "finish", "finish-long", "progress", "fail"))
        finished = [{"host.remote": {"operation": name, "does": does, "optional": True}}] * self.pick((0, 1, 1, 1))
        return [*finished, {f"host.{step}": {"operation": name, **how}}]

    def fault_point(self, worker: str) -> Data:
        """Choose the request or commit at which a fault strikes the worker."""
        fault_point = self.pick(({"when": "create"}, {"when": "read"}, *({"at": at} for at in range(1, 7))))
        return {**fault_point, "after": self.pick((False, True)), "worker": worker, "optional": True}

    def race(self) -> list[Data]:
        """The first worker pauses briefly, well within its lease, while the others continue."""
        first, *others = self.in_either_order()
        step = self.pick(("dispatch", "converge", "collect", None))
        # Racing a retry only tests something if a dispatch is pending.
        refused_dispatch = [{"fault": {"kind": "refuse", "optional": True}}, *self.call(step="dispatch")]
        before = refused_dispatch if step == "converge" else []
        branches = [self.call(first, step)]
        for other in others:
            rival = self.call(other, "converge" if step == "dispatch" else step)
            branches.append([{"wait": {"seconds": self.pick((0, 0.01, 1))}}, *rival])
        return [*before, {"fault": {"kind": "pause", "seconds": 2, **self.fault_point(first)}}, {"parallel": branches}]

    def take_over(self) -> list[Data]:
        """One worker pauses for longer than its lease, and another takes over its work."""
        first, second = self.in_either_order()[:2]
        paused = self.call(first, self.pick(("dispatch", "collect")))
        successor = [{"host.wait-out-lease": {}}, *self.call(second, "converge")]
        successor += self.call(second, "collect", self.dispatched[-1])
        return [{"host.pause-past-lease": self.fault_point(first)}, {"parallel": [paused, successor]}]

    def slow_call(self) -> list[Data]:
        first, second = self.workers[:2]
        slow = {"when": self.pick(("create", "read")), "worker": first, "optional": True}
        branches = [self.call(first), [{"host.wait-out-lease": {}}, *self.call(second, "converge")]]
        return [{"host.delay-past-lease": slow}, {"parallel": branches}]

    def fault_in_recovery(self) -> list[Data]:
        """A dispatch is interrupted, and its retry meets another fault."""
        first = self.pick(({"kind": "lose-response"}, {"kind": "cut-response"}, {"kind": "crash", "after": True}))
        second = self.pick((*EVERY_FAULT, {"kind": "reject", "status": 503}, {"kind": "crash"}))
        return [
            {"fault": {**first, "when": "create", "optional": True}},
            *self.call(step="dispatch"),
            {"host.wait-out-lease": {}},
            {"fault": {**second, "at": self.pick((1, 1, 2)), "optional": True}},
            *self.call(step="converge"),
        ]

    def neighbour(self) -> list[Data]:
        """Add an operation whose dispatch keeps failing, which must not hold up the others."""
        how = {"operation": "neighbour", "outcome": "any", "optional": True}
        steps: list[Data] = [{"host.doom": {"operation": "neighbour"}}, {"host.dispatch": how}]
        return steps[:: self.pick((1, -1))]

    def crash(self) -> list[Data]:
        worker = self.pick(self.workers)
        expiry: list[Data] = [{"host.wait-out-lease": {}}] * self.pick((0, 1))
        return [{"fault": {"kind": "crash", **self.fault_point(worker)}}, *self.call(worker), *expiry]

    def time_passes(self) -> list[Data]:
        return [self.pick(({"host.wait-out-lease": {}}, {"wait": {"seconds": 45}}))]

    def background(self) -> list[Data]:
        return [{"host.start-worker": {"worker": self.pick(self.workers), "optional": True}}]


def scenarios(subject: Subject) -> ScenarioGenerator | None:
    declared = subject.declared(HostDeclaration)
    return (lambda pick: _HostWriter(pick, declared).steps()) if declared.executors else None
