"""What must hold in every scenario of a host."""

import json

from delegate_check.scenarios.stage import Stage
from delegate_check.scenarios.verdicts import Violation

from ..common.secrets import SecretSearch
from .expectations import files_under
from .operations import Operations
from .service import PROJECT, HostStep, Service

SINGLE_WRITER, NO_SECRET = "host.single-writer", "host.no-secret-stored"


def one_work_item(stage: Stage) -> None:
    for operation, message in stage.part(Operations).duplicates():
        if not operation.kind.tolerates_duplicates:
            raise Violation(message, kind=SINGLE_WRITER)


def secrets_stay_secret(stage: Stage) -> None:
    if NO_SECRET not in stage.breaches and (found := stage.part(SecretSearch).in_answers_and_output()):
        stage.breach(NO_SECRET, found)


class ExpectNoSecret(HostStep):
    """No backend's token is in a record, the cursor, a topic or the workdir. Replies and logs are always watched."""

    step = "host.expect-no-secret"

    async def run(self, stage: Stage) -> None:
        service = stage.part(Service)
        hooks = [hook for hook in ("list", "cursor", "topics") if await service.has(hook)]
        stored = {f"what `{hook}` shows": json.dumps(await service.observe(hook, PROJECT)) for hook in hooks}
        stored |= {f"the file {path}": data.decode("latin-1") for path, data in files_under(service.workdir).items()}
        if found := stage.part(SecretSearch).among(((*place, None) for place in stored.items()), stage.secrets):
            raise Violation(found, kind=NO_SECRET)
