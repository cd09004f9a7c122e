"""Two or three workers sync a board that changes during paging, with crashes, pauses, lease expiry and clock steps.

Every sub-sequence must be fair to a correct host, so a sync may end in any way, and `sync.settle` stops the faults and
the changes by itself. Pages are tiny, so that a few issues make many pages and reach the page cap.
"""

from typing import Any

from delegate_check.engine.common.generating import Data, ScenarioGenerator
from delegate_check.scenarios.subject import Subject

from ..host.generator import Writer
from .cases import TABLE
from .people import ODDITIES

# A loss in a run with `deletions`, `late` or `backlog` may be a known limit. Without them it is always a failed `must`.
_FEATURES = ("faults", "crashes", "pauses", "clocks", "deletions", "late", "backlog", "settings", "database", "crowd")


class _Writer(Writer):
    more_faults = ({"kind": "reject", "status": 500, "times": 3}, {"kind": "proxy-error", "status": 200})
    writes_of_a_call = 11

    def steps(self) -> list[Data]:
        if self.pick((False, False, False, True)):
            cases = [TABLE.draw(self.pick) for _ in range(self.pick((1, 2, 5)))]
            return [{"sync.play-case": {"cases": cases, **self.second_fault()}}]
        cap = self.pick((1, 2, 3)) if "backlog" in self.on else 30
        history = {"count": self.pick((2, 5, 9, 14)), "when": "long-ago", "one_second": self.pick((False, True))}
        kinds = [self.call, self.race, self.people, self.people]
        kinds += [self.request_fault] * 2 * ("faults" in self.on) + [self.crash] * 3 * ("crashes" in self.on)
        kinds += [self.fault_in_recovery] * ("faults" in self.on)
        kinds += [self.take_over] * 2 * ("pauses" in self.on) + [self.step_clock] * ("clocks" in self.on)
        kinds += [self.commit_late] * ("late" in self.on) + [self.administer] * ("settings" in self.on)
        kinds += [self.database_error] * 2 * ("database" in self.on) + [self.crowd] * 2 * ("crowd" in self.on)
        return [
            {"sync.configure": {"page_size": self.pick((2, 3, 5)), "page_cap": cap}},
            {"sync.file": history},
            *(step for _ in range(self.pick((2, 3, 4, 6))) for step in self.pick(kinds)()),
            {"sync.settle": {"worker": self.pick(self.workers)}},
        ]

    def change(self, **when: Any) -> Data:
        does = self.pick(("file", "edit", "edit", "close", "shuffle", *["delete"] * 4 * ("deletions" in self.on)))
        which = self.pick(("newest", "middle", "oldest", *["just-read", "page-just-read"] * ("after_page" in when)))
        return {"sync.change": {"does": does, "which": which, **when, "optional": True}}

    def call(self, worker: str | None = None) -> list[Data]:
        changes = [self.change(after_page=self.pick((1, 1, 2, 3))) for _ in range(self.pick((0, 1, 1, 2)))]
        return [*changes, {"sync.run": {"worker": worker or self.pick(self.workers)}}]

    def people(self) -> list[Data]:
        filed = {"sync.file": {"count": self.pick((1, 3, 7)), "when": self.pick(("now", "at-once"))}}
        return [self.pick((filed, self.change(rest=self.pick((False, True))))), *self.call()]

    def place(self, worker: str) -> Data:
        return {"at": self.pick(range(1, 10)), "after": self.pick((False, True)), "worker": worker, "optional": True}

    def race(self) -> list[Data]:
        """The first worker stops for a moment, well within its lease, while the others go on."""
        first, *others = self.in_either_order()
        branches = [self.call(first)]
        branches += [[{"wait": {"seconds": self.pick((0, 0.01, 1))}}, *self.call(other)] for other in others]
        return [{"fault": {"kind": "pause", "seconds": 2, **self.place(first)}}, {"parallel": branches}]

    def take_over(self) -> list[Data]:
        first, second = self.in_either_order()[:2]
        successor = [self.change(rest=False), {"host.wait-out-lease": {}}, *self.sweep(second), *self.call(second)]
        return [{"host.pause-past-lease": self.place(first)}, {"parallel": [self.call(first), successor]}]

    def sweep(self, worker: str) -> list[Data]:
        return [{"host.converge": {"worker": worker, "outcome": "any", "optional": True}}] if self.pick((0, 1)) else []

    def crowd(self) -> list[Data]:
        odd, twins = {"has": self.pick(tuple(ODDITIES))}, {"count": 2, "one_title": True}
        return [self.pick(({"sync.file-odd": odd}, {"sync.file": twins}, {"sync.other-project": {}})), *self.people()]

    def fault_in_recovery(self) -> list[Data]:
        first = self.pick((self.request_fault, self.crash))()
        return [*first, {"host.wait-out-lease": {}}, *self.request_fault()]

    def crash(self) -> list[Data]:
        worker = self.pick(self.workers)
        expiry = [{"host.wait-out-lease": {}}, *self.sweep(self.pick(self.workers))] if self.pick((0, 1, 1)) else []
        return [{"fault": {"kind": "crash", **self.place(worker)}}, *self.call(worker), *expiry]

    def commit_late(self) -> list[Data]:
        return [{"sync.commit-late": {"optional": True}}, *self.call()]

    def administer(self) -> list[Data]:
        zone = {"sync.set-time-zone": {"hours": self.pick((-5, 8))}}
        return [self.pick((zone, zone, {"multica.rename-prefix": {"prefix": "NEW"}})), *self.people()]


def scenarios(subject: Subject) -> ScenarioGenerator:
    return lambda pick: _Writer(pick, _FEATURES).steps()
