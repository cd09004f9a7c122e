"""delegate-check run examples/own_backend/subject.py"""

from jobs_adapter import JobsExecutor
from jobs_backend import JobsBackend

from delegate_check import World, executor


@executor(backend=JobsBackend, env={"JOBS_URL": "{jobs.url}", "JOBS_TOKEN": "{jobs.token}"})
def jobs(world: World) -> JobsExecutor:
    return JobsExecutor()
