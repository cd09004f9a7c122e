"""`python -m benchmarks.bug_reports ROUND [NAME ...]`: which faults from public bug reports fail a claim.

Each is a subclass of a reference in benchmarks/reports/, written without sight of the claims.
"""

import gc
import importlib
import sys
from functools import partial

from delegate_check.conformance.a2a import subjects as a2a
from delegate_check.conformance.host.reference_port import flawed_host
from delegate_check.conformance.multica import subjects as multica
from delegate_check.conformance.sandbox import subjects as sandbox
from delegate_check.conformance.subagent.subjects import subject_of
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.references.a2a import A2AExecutor
from delegate_check.references.multica import MulticaExecutor
from delegate_check.references.sandbox.executor import SandboxExecutor
from delegate_check.references.subagents import Agent, InheritingRuntime, Runtime
from delegate_check.scenarios.stage import Options


def planted(flaw):
    if issubclass(flaw, MulticaExecutor):
        return multica.declare(lambda world: flaw.from_environment())
    if issubclass(flaw, A2AExecutor):
        return a2a.declare(lambda world: flaw.from_environment())
    if issubclass(flaw, SandboxExecutor):
        return sandbox.declare(partial(sandbox.build, flaw))
    if issubclass(flaw, Agent):
        return subject_of(InheritingRuntime, agent=flaw)
    return subject_of(flaw) if issubclass(flaw, Runtime) else flawed_host(flaw)


def first_failure(flaw):
    """The claims run with the sweeps last, until one has failed."""
    subject = planted(flaw)
    claims = claims_for(subject)
    check = Check(subject, claims, Options())
    gc.freeze()
    done = set()
    for claim in sorted(claims, key=lambda claim: claim.id in check.plan.sweeping):
        done.add(claim.id)
        check.run({claim.id})
        done |= {breach.row.id for breach in check.observed[claim.id].breaches}
        if failed := [row for row in check.run(done) if row.status == "failed"]:
            return failed[0]
    return None


def main(number, *names):
    module = importlib.import_module(f"benchmarks.reports.round_{number}")
    flaws = [one for one in vars(module).values() if isinstance(one, type) and one.__module__ == module.__name__]
    flaws = [flaw for flaw in flaws if not flaw.__name__.startswith("_") and (not names or flaw.__name__ in names)]
    caught = 0
    for flaw in flaws:
        row = first_failure(flaw)
        caught += row is not None
        print(f"{flaw.__name__}: " + (f"{row.id} ({row.level}) {row.message[:160]}" if row else "MISSED"), flush=True)
    print(f"{caught} of {len(flaws)} caught.")


if __name__ == "__main__":
    main(*sys.argv[1:])
