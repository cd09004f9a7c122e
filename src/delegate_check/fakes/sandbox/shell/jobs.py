"""The job table of an interactive bash, and the lines that it prints about its jobs."""

from dataclasses import dataclass
from signal import SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM

from delegate_check.fakes.sandbox.shell.machine import Process

SIGNAL_WORDS: dict[int, str] = {
    SIGHUP: "Hangup",
    SIGINT: "Interrupt",
    SIGQUIT: "Quit",
    SIGKILL: "Killed",
    SIGTERM: "Terminated",
}


@dataclass(frozen=True)
class _Job:
    number: int
    process: Process
    text: str
    cwd: str


class JobTable:
    def __init__(self) -> None:
        self._jobs: list[_Job] = []

    def add(self, process: Process, text: str, cwd: str) -> str:
        """The line that announces it."""
        self._jobs = [job for job in self._jobs if not job.process.disowned]
        number = self._jobs[-1].number + 1 if self._jobs else 1
        self._jobs.append(_Job(number, process, text, cwd))
        return f"[{number}] {process.pid}"

    def report_ended(self, cwd: str) -> list[str]:
        jobs = [job for job in self._jobs if not job.process.disowned]
        marks = dict(zip((job.number for job in reversed(jobs)), "+-", strict=False))
        self._jobs = [job for job in jobs if not job.process.task.done()]
        lines = []
        for job in jobs:
            if job.process.task.done():
                elsewhere = f"  (wd: {job.cwd})\n(wd now: {cwd})" if job.cwd != cwd else ""
                lines.append(
                    f"[{job.number}]{marks.get(job.number, ' ')}  {_ending(job.process):24}{job.text}{elsewhere}"
                )
        return lines


def _ending(process: Process) -> str:
    if process.task.cancelled():
        return SIGNAL_WORDS.get(process.signal, "Killed")
    return f"Exit {process.exit_code}" if process.exit_code else "Done"
