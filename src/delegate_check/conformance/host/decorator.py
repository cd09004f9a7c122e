"""The `@host` decorator."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from delegate_check.engine.catalog.suites import find_backend
from delegate_check.scenarios.documents import BadInput
from delegate_check.scenarios.subject import OwnCheck, Subject

from .declaration import DEFAULT_BACKEND, HostDeclaration
from .guest import host_subject

MAX_LEASE_SECONDS = 24 * 3600


class _Given(BaseModel):
    executors: dict[str, Annotated[str, Field(min_length=1)]]
    database: Literal["sqlite", "postgres", "either"]
    lease_seconds: Annotated[float, Field(ge=1, le=MAX_LEASE_SECONDS)] | None
    page_size: Annotated[int, Field(ge=1, le=1000)] | None
    page_cap: Annotated[int, Field(ge=1, le=1000)] | None
    reference_executor: bool


def host(
    *,
    executors: Mapping[str, str] | None = None,
    database: str = "sqlite",
    lease_seconds: float | None = None,
    page_size: int | None = None,
    page_cap: int | None = None,
    reference_executor: bool = False,
    env: Mapping[str, str] | None = None,
    checks: Iterable[OwnCheck] = (),
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare a factory that takes a World and builds the port of a service.

    docs/reference/host-port.md lists the port's members.

    executors: the key of its executor for each backend. By default {"multica": "multica"}.
    database: what `world.host.database_url` names: "sqlite", "postgres", or "either" for SQLite unless --postgres.
    lease_seconds, page_size, page_cap: the service's own values, if it cannot take those of `world.host`.
    reference_executor: our executor for that default backend does the work of the service's own.
    env: variables to set before the factory runs, such as {"DATABASE_URL": "{host.database_url}"}.
    checks: your own steps and invariants.
    """
    executors = {DEFAULT_BACKEND: DEFAULT_BACKEND} if executors is None else executors
    try:
        given = _Given.model_validate(locals())
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"@host: `{problem['loc'][0]}` has {problem['input']!r}. {problem['msg']}.") from None
    keys = {find_backend(name): key for name, key in given.executors.items()}
    declaration = HostDeclaration(keys, **given.model_dump(exclude={"executors"}))
    return lambda factory: host_subject(factory, declaration, env or {}, checks)
