"""Generates scenarios in which two or three workers sync a board that changes while they page through it.

The workers meet crashes, pauses, lease expiry and clock steps. Shrinking may drop any step, and a correct host must
still pass what is left. So a sync may end in any way, and `sync.settle` stops the faults and the changes by itself.
Pages are tiny, so that a few issues make many pages and reach the page cap.
"""

from typing import Any

from delegate_check.engine.common.generating import Data, ScenarioGenerator
from delegate_check.scenarios.subject import Subject

from ..host.generator import Writer
from .cases import TABLE
from .people import ODDITIES

# Each scenario turns on a random subset of these. With `deletions`, `late` or `backlog`, a missed change may be a known
# limit. Without them it always fails a `must` claim.
_FEATURES = ("faults", "crashes", "pauses", "clocks", "deletions", "late", "backlog", "settings", "database", "crowd")


class _SyncWriter(Writer):
    more_faults = ({"kind": "reject", "status": 500, "times": 3}, {"kind": "proxy-error", "status": 200})
    writes_per_call = 11

    def steps(self) -> list[Data]:
        if self.pick((False, False, False, True)):
            cases = [TABLE.draw(self.pick) for _ in range(self.pick((1, 2, 5)))]
            return [{"sync.play-case": {"cases": cases, **self.second_fault()}}]
        cap = self.pick((1, 2, 3)) if "backlog" in self.features_on else 30
        history = {"count": self.pick((2, 5, 9, 14)), "when": "long-ago", "one_second": self.pick((False, True))}
        kinds = self.weighted(
            (self.call, 1, None),
            (self.race, 1, None),
            (self.edit_board, 2, None),
            (self.request_fault, 2, "faults"),
            (self.crash, 3, "crashes"),
            (self.fault_in_recovery, 1, "faults"),
            (self.take_over, 2, "pauses"),
            (self.step_clock, 1, "clocks"),
            (self.commit_late, 1, "late"),
            (self.change_settings, 1, "settings"),
            (self.database_error, 2, "database"),
            (self.add_odd_issues, 2, "crowd"),
        )
        return [
            {"sync.configure": {"page_size": self.pick((2, 3, 5)), "page_cap": cap}},
            {"sync.file": history},
            *(step for _ in range(self.pick((2, 3, 4, 6))) for step in self.pick(kinds)()),
            {"sync.settle": {"worker": self.pick(self.workers)}},
        ]

    def change(self, **when: Any) -> Data:
        deletions = ["delete"] * 4 if "deletions" in self.features_on else []
        does = self.pick(("file", "edit", "edit", "close", "shuffle", *deletions))
        just_read = ["just-read", "page-just-read"] if "after_page" in when else []
        which = self.pick(("newest", "middle", "oldest", *just_read))
        return {"sync.change": {"does": does, "which": which, **when, "optional": True}}

    def call(self, worker: str | None = None) -> list[Data]:
        changes = [self.change(after_page=self.pick((1, 1, 2, 3))) for _ in range(self.pick((0, 1, 1, 2)))]
        return [*changes, {"sync.run": {"worker": worker or self.pick(self.workers)}}]

    def edit_board(self) -> list[Data]:
        filed = {"sync.file": {"count": self.pick((1, 3, 7)), "when": self.pick(("now", "at-once"))}}
        return [self.pick((filed, self.change(rest=self.pick((False, True))))), *self.call()]

    def fault_point(self, worker: str) -> Data:
        return {"at": self.pick(range(1, 10)), "after": self.pick((False, True)), "worker": worker, "optional": True}

    def race(self) -> list[Data]:
        """The first worker pauses briefly, well within its lease, while the others continue."""
        first, *others = self.in_either_order()
        branches = [self.call(first)]
        branches += [[{"wait": {"seconds": self.pick((0, 0.01, 1))}}, *self.call(other)] for other in others]
        return [{"fault": {"kind": "pause", "seconds": 2, **self.fault_point(first)}}, {"parallel": branches}]

    def take_over(self) -> list[Data]:
        first, second = self.in_either_order()[:2]
        successor = [
            self.change(rest=False),
            {"host.wait-out-lease": {}},
            *self.maybe_converge(second),
            *self.call(second),
        ]
        return [{"host.pause-past-lease": self.fault_point(first)}, {"parallel": [self.call(first), successor]}]

    def maybe_converge(self, worker: str) -> list[Data]:
        return [{"host.converge": {"worker": worker, "outcome": "any", "optional": True}}] if self.pick((0, 1)) else []

    def add_odd_issues(self) -> list[Data]:
        odd, twins = {"has": self.pick(tuple(ODDITIES))}, {"count": 2, "one_title": True}
        return [
            self.pick(({"sync.file-odd": odd}, {"sync.file": twins}, {"sync.other-project": {}})),
            *self.edit_board(),
        ]

    def fault_in_recovery(self) -> list[Data]:
        first = self.pick((self.request_fault, self.crash))()
        return [*first, {"host.wait-out-lease": {}}, *self.request_fault()]

    def crash(self) -> list[Data]:
        worker = self.pick(self.workers)
        expiry = (
            [{"host.wait-out-lease": {}}, *self.maybe_converge(self.pick(self.workers))] if self.pick((0, 1, 1)) else []
        )
        return [{"fault": {"kind": "crash", **self.fault_point(worker)}}, *self.call(worker), *expiry]

    def commit_late(self) -> list[Data]:
        return [{"sync.commit-late": {"optional": True}}, *self.call()]

    def change_settings(self) -> list[Data]:
        zone = {"sync.set-time-zone": {"hours": self.pick((-5, 8))}}
        return [self.pick((zone, zone, {"multica.rename-prefix": {"prefix": "NEW"}})), *self.edit_board()]


def scenarios(subject: Subject) -> ScenarioGenerator:
    return lambda pick: _SyncWriter(pick, _FEATURES).steps()
