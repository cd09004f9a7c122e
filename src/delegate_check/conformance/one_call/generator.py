"""Scenarios that nobody scripted, for one call. Whatever steps the shrinker deletes, what is left must be fair."""

from delegate_check.engine.common.generating import Data, Pick, ScenarioGenerator
from delegate_check.engine.common.stories import stories_of
from delegate_check.scenarios.subject import Subject

from ..executor.generator import REQUEST_FAULTS, TASKS

_PIPE_FAULTS: tuple[Data, ...] = (
    *({"kind": kind} for kind in ("kill", "cut-line", "split-line", "join-lines", "long-line", "flood", "held-pipe")),
    {"kind": "stall", "when": "message"},
    {"kind": "delay", "when": "message", "seconds": 20},
)


def scenarios(subject: Subject) -> ScenarioGenerator:
    kind = subject.backends[0]
    faults = REQUEST_FAULTS if kind.has_server else _PIPE_FAULTS
    stories = [story.name for story in stories_of(kind) if not (story.before or story.hits_all_work)]

    def work(pick: Pick, name: str) -> list[Data]:
        """The call of one operation, and all that becomes of its work."""
        steps: list[Data] = []
        for _ in range(pick((0, 1, 1, 2))):
            place = {"at": pick((1, 1, 2, 3, 4, 6, 9)), "times": pick((1, 1, 1, 2, 5))}
            steps.append({"fault": {**pick(faults), **place, "optional": True}})
        task = pick(({}, {}, {"task": f"{pick(TASKS)} (job {name.upper()})"}))
        steps.append({"dispatch": {"operation": name, **task, "outcome": "sound"}})
        if pick((False, True)):
            steps.append({"story": {"operation": name, "name": pick(stories), "moves": 9}})
        else:
            steps += [{"progress": {"operation": name, "optional": True}}] * pick((0, 1, 2))
            if kind.blemishes and pick((False, True)):
                steps.append({"one_call.blemish": {"operation": name, "name": pick(list(kind.blemishes))}})
            steps.append({pick(("finish", "finish", "fail")): {"operation": name, "optional": True}})
        return [*steps, {"collect": {"operation": name, "outcome": "sound"}}]

    def write(pick: Pick) -> list[Data]:
        branches = [work(pick, name) for name in "abc"[: pick((1, 1, 2, 3))]]
        steps: list[Data] = [{"latency": {"factor": 20}}] if pick((False, False, True)) else []
        if len(branches) > 1 and pick((False, True)):
            return [*steps, {"parallel": branches}]
        return [*steps, *(step for branch in branches for step in branch)]

    return write
