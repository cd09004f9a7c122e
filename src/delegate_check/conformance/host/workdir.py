"""Steps that judge where result text is written."""

import shutil
from pathlib import Path
from typing import Literal

from pydantic import Field

from delegate_check.scenarios.format import Name
from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import NotRun, Unmet, Violation

from .judge import missing_line
from .operations import Operations
from .service import HostStep, OperationName, Service

_PRECIOUS = b"This file belongs to someone else.\n"


def _result_file(stage: Stage, name: str) -> Path:
    operations = stage.part(Operations)
    result, workdir = operations.named(name).result, operations.service.workdir
    for path, text in operations.service.files().items():
        if result and not missing_line([result], [text]):
            return workdir / path
    message = f"Operation {name} was collected, and no file in the workdir holds all of its result."
    raise Unmet(message, "host.artifact-in-workdir")


def _neighbour(service: Service) -> Path:
    """A folder whose name starts with the workdir's, which fools a check that compares path prefixes."""
    return service.workdir.with_name(f"{service.workdir.name}-private")


class ExpectFile(HostStep):
    """A file in the workdir holds the operation's result. If the record names a file, it has that name."""

    step = "host.expect-file"
    operation: OperationName

    async def run(self, stage: Stage) -> None:
        operations = stage.part(Operations)
        operation, service = operations.named(self.operation), operations.service
        _result_file(stage, self.operation)
        record = await operations.record(operation) if await service.offers("list") else None
        # Compare only the file name: the folders may be those that an agent sees, not the service's.
        if named := (record or {}).get("artifact_path"):
            held = [text for path, text in service.files().items() if Path(str(named)).name in Path(path).parts]
            if missing_line([operation.result or ""], held):
                raise Violation(
                    f"The `artifact_path` of operation {self.operation} is not where its result is: {named}"
                )


class PlantLink(HostStep):
    """Plant a link out of the workdir where the operation's result will go, predicted from where
    that of `like` went.
    """

    step = "host.plant-link"
    operation: OperationName
    like: Name = Field(description="An operation that has been collected.")
    at: Literal["file", "folder", "top"] = Field(description="Which part of the path becomes the link.")

    async def run(self, stage: Stage) -> None:
        service, operations = stage.part(Service), stage.part(Operations)
        earlier = _result_file(stage, self.like).relative_to(service.workdir)
        path = Path(str(earlier).replace(operations.named(self.like).id, operations.named(self.operation).id))
        is_file = self.at == "file" or len(path.parts) == 1
        link = service.workdir / (path if is_file else path.parent if self.at == "folder" else path.parts[0])
        if ".." in path.parts or not link.parent.resolve().is_relative_to(service.workdir.resolve()):
            raise NotRun("not_exercised", f"The id of operation {self.operation} leads out of the workdir.")
        target, operations.named(self.operation).obstructed = _neighbour(service), True
        target.mkdir(exist_ok=True)
        (target / "precious").write_bytes(_PRECIOUS)
        link.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(link) if link.is_dir() else link.unlink(missing_ok=True)
        link.symlink_to(target / "precious" if is_file else target)
        stage.remote(f"{link.relative_to(service.workdir)} becomes a link to outside the workdir")


class ExpectConfined(HostStep):
    """Nothing was written beside or above the workdir."""

    step = "host.expect-confined"

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        precious = _neighbour(service) / "precious"
        ours = {*service.workdir.parents, precious, precious.parent}
        outside = [path for path in service.volume.rglob("*") if not path.is_relative_to(service.workdir)]
        written = [path for path in outside if path not in ours]
        if precious.parent.is_dir() and (not precious.is_file() or precious.read_bytes() != _PRECIOUS):
            written.append(precious)
        if written:
            raise Violation(f"{max(written).relative_to(service.volume)} was written, outside the workdir.")
