"""Starts a subject once, so that one that cannot start is one clear message and not a matrix of failures."""

import shutil
from dataclasses import replace

from delegate_check.harness.node_check import failed_check
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.runner import Run, run_steps
from delegate_check.scenarios.stage import Options, Stage
from delegate_check.scenarios.steps import Step
from delegate_check.scenarios.subject import Subject
from delegate_check.scenarios.verdicts import Violation


def options_for(subject: Subject, options: Options) -> Options:
    """A user's driver runs in real time, and so does a Node that cannot be simulated."""
    needs_real_time = subject.is_users_driver or fallback_note(subject, options)
    return replace(options, runtime="loopback") if needs_real_time else options


def fallback_note(subject: Subject, options: Options) -> str:
    """Why a Node subject does not get the virtual time that `options` ask for. Empty if it does."""
    node = shutil.which(subject.command[0]) if subject.is_node and options.can.virtual_time else None
    if node and (failed := failed_check(node)):
        return f"This version of Node cannot be simulated (the check of {failed} failed), so it ran on loopback."
    return ""


class _Start(Step):
    step = "start"

    async def run(self, stage: Stage) -> None:
        subject, started = stage.subject, (await stage.worker()).started
        if not started.returned:
            what = "The driver's `start`" if subject.is_users_driver else "Its factory"
            place = f", in {started.failure.place}" if started.failure and started.failure.place else ""
            raise Violation(f"{what} {str(started).removesuffix('.')}{place}.")
        if problem := subject.guest.misshapen(started.value):
            raise Violation(problem)


def start_once(subject: Subject, options: Options, step: Step | None = None) -> Run:
    run = run_steps([step or _Start()], subject, [], options.seed, options_for(subject, options))
    if subject.command and run.verdict.status == "error":
        raise RuntimeError(f"{subject.name}: {run.verdict.message}")
    fails_on_import = run.verdict.reason == "unsupported" and run.stage.was_refused_on_import
    if run.verdict.status == "failed" or fails_on_import or (subject.command and run.verdict.status != "passed"):
        is_named = step or subject.is_users_driver
        raise BadInput(run.verdict.message if is_named else f"{subject.source}: {run.verdict.message}")
    return run
