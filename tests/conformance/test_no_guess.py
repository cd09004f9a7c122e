"""What must change no verdict: other names for codes and statuses, an idle hook, mappings, and plain methods."""

import asyncio
import enum
import hashlib
from dataclasses import asdict, is_dataclass, replace
from random import Random

import pytest

from delegate_check import DelegationError
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.engine.verdicts.selfcheck import mutants_of
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options
from delegate_check.scenarios.subject import resolved

SEED = 7
MISLEADING = ("failed", "succeeded", "not_found", "gone", "cancelled", "running", "完成")
REFERENCES = [
    subject
    for suite in ("multica", "a2a", "sandbox", "model")
    for subject in load_subjects(f"delegate_check.conformance.{suite}.subjects")
]
MUTANTS = [
    mutant
    for suite in ("multica", "a2a", "sandbox")
    for mutant in Random(SEED).sample([one for one in mutants_of(suite) if "real-round" not in one.claim], 8)
]
DEAR = ("executor.recovers-after-outage", "executor.calls-end", "executor.task-arrives-intact")
"""Only the first reference gets these."""


def renamed(word):
    digest = hashlib.sha256(f"{SEED} {word}".encode()).hexdigest()
    return word and f"{MISLEADING[int(digest, 16) % len(MISLEADING)]}_{digest[:6]}"


def as_member(code):
    return code and enum.Enum("Code", {"IT": renamed(code)}).IT


def disguised(subject):
    """All four changes at once, so that one run shows that none of them matters."""

    def wrap(name, method, loop):
        async def call(argument):
            try:
                value = await method(argument)
            except Exception as error:
                if not getattr(error, "error_code", None):
                    raise
                raise DelegationError(str(error), as_member(error.error_code)) from error
            if name == "status":
                return renamed(value)
            if name == "collect" and is_dataclass(value):
                words = {"error_code": as_member(value.error_code), "remote_status": renamed(value.remote_status)}
                return asdict(value) | words
            return value

        return lambda argument: asyncio.run_coroutine_threadsafe(call(argument), loop).result()

    class Disguise:
        def __init__(self, inner):
            self.inner = inner
            for name in ("dispatch", "status", "collect"):
                setattr(self, name, wrap(name, getattr(inner, name), asyncio.get_running_loop()))

        def __getattr__(self, name):
            return getattr(self.inner, name)

    class Guest(subject.guest):
        async def build(self, *arguments):
            inner = await super().build(*arguments)
            return inner and Disguise(inner)

    def on_the_inner(hook):
        async def call(executor, *arguments):
            return await resolved(hook(executor.inner, *arguments))

        return call

    hooks = {name: on_the_inner(hook) for name, hook in subject.declaration.hooks.items()}
    idle = {"enqueue": lambda executor, handle: None}
    return replace(subject, guest=Guest, declaration=replace(subject.declaration, hooks=idle | hooks))


def verdicts(subject, is_wanted):
    check = Check(subject, claims_for(subject), Options())
    rows = check.run(set(filter(is_wanted, check.claims)))
    return {row.id: (row.status, row.reason, [one.status for one in row.variants]) for row in rows}


@pytest.mark.parametrize("subject", REFERENCES, ids=lambda subject: subject.name)
@pytest.mark.slow
def test_a_reference_keeps_its_verdicts(subject):
    def is_wanted(claim):
        return subject is REFERENCES[0] or claim not in DEAR

    assert verdicts(disguised(subject), is_wanted) == verdicts(subject, is_wanted)


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.subject.name)
@pytest.mark.slow
def test_a_mutant_keeps_its_verdict(mutant):
    plain = verdicts(mutant.subject, mutant.claim.__eq__)
    assert plain[mutant.claim][0] == "failed"
    assert verdicts(disguised(mutant.subject), mutant.claim.__eq__) == plain
