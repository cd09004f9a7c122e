"""Two or three workers on a few records, with crashes, pauses, lease expiry and clock steps.

Every sub-sequence must be fair to a correct host, so calls are `optional`, take any outcome, and `host.settle` stops
the faults by itself. An operation is dispatched once: retrying it is the service's job.
"""

from collections.abc import Sequence
from typing import get_args

from delegate_check.engine.common.generating import Data, Pick, ScenarioGenerator
from delegate_check.scenarios.basics import EVERY_FAULT
from delegate_check.scenarios.subject import Subject

from .cases import table_for
from .declaration import HostDeclaration
from .playing import SecondFault

# With `pauses` or `clocks` a host cannot always avoid a duplicate. Without them, one is always the host's fault.
_FEATURES = ("faults", "crashes", "pauses", "clocks", "background", "queues", "database", "neighbour")


class Writer:
    """What the scenarios of hosts and of syncs share. Each disturbance comes with a `call` for it to hit."""

    more_faults: tuple[Data, ...]
    writes_of_a_call: int

    def __init__(self, pick: Pick, features: Sequence[str]) -> None:
        self.pick = pick
        self.on = {feature for feature in features if pick((False, True))}
        self.workers = ["main", "second", "third"][: pick((2, 2, 3))]

    def call(self, worker: str | None = None) -> list[Data]:
        raise NotImplementedError

    def in_either_order(self) -> list[str]:
        return self.workers[:: self.pick((1, -1))]

    def request_fault(self) -> list[Data]:
        fault = {**self.pick((*EVERY_FAULT, *self.more_faults)), "at": self.pick((1, 2, 3)), "optional": True}
        return [{"fault": fault}, *self.call()]

    def database_error(self) -> list[Data]:
        at = self.pick(range(1, self.writes_of_a_call + 1))
        return [{"fault": {"kind": "database-error", "at": at, "optional": True}}, *self.call()]

    def second_fault(self) -> Data:
        """The arguments with which a case of a table meets a fault as it recovers."""
        kind = self.pick((None, *get_args(SecondFault)))
        return {"second_fault": kind, "second_fault_at": self.pick((1, 1, 2, 3, 4))} if kind else {}

    def step_clock(self) -> list[Data]:
        worker = self.pick(self.workers)
        stepped = {"step-clock": {"worker": worker, "seconds": self.pick((-300, -5, 5, 300))}}
        return [{"host.start": {"workers": [worker]}}, stepped, *self.call(worker)]


class _Writer(Writer):
    more_faults = ({"kind": "reject", "status": 500, "times": 3, "echo": True}, {"kind": "partition", "seconds": 200})
    writes_of_a_call = 6

    def __init__(self, pick: Pick, declared: HostDeclaration) -> None:
        super().__init__(pick, _FEATURES)
        immediate = [kind for kind in declared.executors if kind.immediate and "queues" not in self.on]
        self.backends = [kind.name for kind in immediate or declared.executors]
        self.table = table_for(declared)
        self.waiting = list("abc"[: pick((1, 1, 2, 3))])
        self.dispatched: list[str] = []

    def steps(self) -> list[Data]:
        if self.pick((False, False, False, True)):
            return [{"host.play-case": {"case": self.table.draw(self.pick), **self.second_fault()}}]
        kinds = [self.call, self.race, self.race, self.time_passes]
        kinds += [self.request_fault] * 2 * ("faults" in self.on) + [self.crash] * 3 * ("crashes" in self.on)
        kinds += [self.take_over] * 2 * ("pauses" in self.on) + [self.step_clock] * ("clocks" in self.on)
        kinds += [self.background] * ("background" in self.on)
        kinds += [self.slow_call] * ("faults" in self.on) + [self.database_error] * 2 * ("database" in self.on)
        kinds += [self.fault_in_recovery] * 2 * ("faults" in self.on)
        steps = self.neighbour() if "neighbour" in self.on else []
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

    def place(self, worker: str) -> Data:
        place = self.pick(({"when": "create"}, {"when": "read"}, *({"at": at} for at in range(1, 7))))
        return {**place, "after": self.pick((False, True)), "worker": worker, "optional": True}

    def race(self) -> list[Data]:
        """The first worker stops for a moment, well within its lease, while the others go on."""
        first, *others = self.in_either_order()
        step = self.pick(("dispatch", "converge", "collect", None))
        # A retry is worth racing only if something is pending.
        before = [{"fault": {"kind": "refuse", "optional": True}}, *self.call(step="dispatch")] * (step == "converge")
        branches = [self.call(first, step)]
        for other in others:
            rival = self.call(other, "converge" if step == "dispatch" else step)
            branches.append([{"wait": {"seconds": self.pick((0, 0.01, 1))}}, *rival])
        return [*before, {"fault": {"kind": "pause", "seconds": 2, **self.place(first)}}, {"parallel": branches}]

    def take_over(self) -> list[Data]:
        first, second = self.in_either_order()[:2]
        paused = self.call(first, self.pick(("dispatch", "collect")))
        successor = [{"host.wait-out-lease": {}}, *self.call(second, "converge")]
        successor += self.call(second, "collect", self.dispatched[-1])
        return [{"host.pause-past-lease": self.place(first)}, {"parallel": [paused, successor]}]

    def slow_call(self) -> list[Data]:
        first, second = self.workers[:2]
        slow = {"when": self.pick(("create", "read")), "worker": first, "optional": True}
        branches = [self.call(first), [{"host.wait-out-lease": {}}, *self.call(second, "converge")]]
        return [{"host.delay-past-lease": slow}, {"parallel": branches}]

    def fault_in_recovery(self) -> list[Data]:
        """A dispatch is cut short, and its retry meets another fault."""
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
        how = {"operation": "neighbour", "outcome": "any", "optional": True}
        steps: list[Data] = [{"host.doom": {"operation": "neighbour"}}, {"host.dispatch": how}]
        return steps[:: self.pick((1, -1))]

    def crash(self) -> list[Data]:
        worker = self.pick(self.workers)
        expiry: list[Data] = [{"host.wait-out-lease": {}}] * self.pick((0, 1))
        return [{"fault": {"kind": "crash", **self.place(worker)}}, *self.call(worker), *expiry]

    def time_passes(self) -> list[Data]:
        return [self.pick(({"host.wait-out-lease": {}}, {"wait": {"seconds": 45}}))]

    def background(self) -> list[Data]:
        return [{"host.start-worker": {"worker": self.pick(self.workers), "optional": True}}]


def scenarios(subject: Subject) -> ScenarioGenerator | None:
    declared = subject.declared(HostDeclaration)
    return (lambda pick: _Writer(pick, declared).steps()) if declared.executors else None
