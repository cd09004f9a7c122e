"""The `@host` decorator."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.subject import BuildFake, Subject
from delegate_check.scenarios.verdicts import NotRun

from ..executor.declaration import checked_env, require_arguments
from ..suites import MissingExtra, part_of
from .guest import HostGuest
from .service import Service

MAX_LEASE_SECONDS = 24 * 3600


class HostOptions(BaseModel, frozen=True):
    executors: dict[Literal["multica", "sandbox"], Annotated[str, Field(min_length=1)]]
    database: Literal["sqlite", "postgres", "either"]
    lease_seconds: Annotated[float, Field(ge=1, le=MAX_LEASE_SECONDS)] | None
    page_size: Annotated[int, Field(ge=1, le=1000)] | None
    page_cap: Annotated[int, Field(ge=1, le=1000)] | None


def host(
    *,
    executors: Mapping[str, str] | None = None,
    database: str = "sqlite",
    lease_seconds: float | None = None,
    page_size: int | None = None,
    page_cap: int | None = None,
    env: Mapping[str, str] | None = None,
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare a factory that takes a World and builds the port of a service. docs/host.md lists the port's members.

    executors: the key of its executor for each backend, `multica` and `sandbox`. By default {"multica": "multica"}.
    database: what `world.host.database_url` names: "sqlite", "postgres", or "either" for SQLite unless --postgres.
    lease_seconds, page_size, page_cap: the service's own values, if it cannot take those of `world.host`.
    env: variables to set before the factory runs, such as {"DATABASE_URL": "{host.database_url}"}.
    """
    given = {"database": database, "lease_seconds": lease_seconds, "page_size": page_size, "page_cap": page_cap}
    given_executors = {"multica": "multica"} if executors is None else executors
    try:
        options = HostOptions.model_validate({"executors": given_executors, **given})
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"@host: `{problem['loc'][0]}` has {problem['input']!r}. {problem['msg']}.") from None

    def declare(factory: Callable[..., Any]) -> Subject:
        require_arguments(factory, "the World")
        subject = Subject("host", factory, HostGuest, ("host", "sync"), options=options)
        subject.prepare = lambda stage: stage.part(Service)
        backends: dict[str, BuildFake] = {}
        try:
            for name in dict.fromkeys(["multica", *options.executors]):
                backends |= vars(part_of(name, "backend"))["BACKENDS"]
        except MissingExtra as missing:
            subject.lacks = partial(_lacks_extra, str(missing))
        subject.backends = backends
        subject.env = checked_env(env or {}, subject, also=[f"host.{name}" for name in Service.SETTINGS])
        return subject

    return declare


def _lacks_extra(message: str, need: str) -> NotRun:
    return NotRun("needs", message)
