"""Provides a real PostgreSQL server: from a URL, or else from testcontainers, or else from a local `initdb`.

Each scenario gets its own database. On the server we run only CREATE DATABASE, and DROP DATABASE on names that we
created.
"""

import atexit
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from delegate_check.harness.confinement import inside
from delegate_check.scenarios.documents import BadInput

DATABASE_PREFIX = "delegate_check_"
IMAGE = "postgres:16-alpine"
CONNECT_TIMEOUT_SECONDS = 10
START_TIMEOUT_SECONDS = 60
# A scratch server does not need to survive a crash of the machine.
SCRATCH_SETTINGS = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off", "autovacuum": "off"}
_CLEAN_UP = 'read line; "$0" stop --pgdata="$1/data" --mode=immediate; rm -rf "$1"'


_starting, _started = threading.Lock(), ExitStack()


class NoPostgres(Exception):
    """No server could be found or started. The claims that need one are not run, with this message."""


class BadPostgresUrl(BadInput):
    """The user named a server that we cannot use. Falling back to another would hide their mistake."""


class Server:
    def __init__(self, url: str) -> None:
        self.url, parts = url, urlsplit(url)
        self.address = f"{parts.hostname}:{parts.port}"
        """The address that the confinement must let a subject connect to."""

    @property
    def passwords(self) -> list[str]:
        """The text to mask in reports, where an error may quote the URL. `:` and `@` stay on, in case it is a word."""
        password = urlsplit(self.url).password
        return [f":{password}@"] if password else []

    def connect(self) -> Any:
        import psycopg

        return psycopg.connect(self.url, autocommit=True, connect_timeout=CONNECT_TIMEOUT_SECONDS)

    @contextmanager
    def empty_database(self) -> Iterator[str]:
        """Yield the URL of a new database, and drop it afterwards even if connections to it are still open."""
        name = DATABASE_PREFIX + secrets.token_hex(12)
        with inside.permitting(self.address), self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
            try:
                parts = urlsplit(self.url)
                yield f"postgresql://{parts.netloc}/{name}" + (f"?{parts.query}" if parts.query else "")
            finally:
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def provide_server(url: str | None) -> Iterator[Server]:
    """The server at `url`, or else one that we start, and stop afterwards."""
    if find_spec("psycopg") is None:
        raise NoPostgres("PostgreSQL needs the extra: pip install 'delegate-check[postgres]'.")
    if url is not None:
        yield given_server(url)
        return
    reasons = []
    for route in (container_server, local_server):
        with ExitStack() as stack:
            try:
                server = stack.enter_context(route())
            except NoPostgres as missing:
                reasons.append(str(missing))
                continue
            yield server
            return
    raise NoPostgres(f"No PostgreSQL server: --postgres was not given, {', and '.join(reasons)}.")


@cache
def shared_server(url: str | None) -> Server | NoPostgres:
    """One server for all the scenarios of the command, or the reason why there is none."""
    return inside.ask_parent(_start_once, url)


def _start_once(url: str | None) -> Server | NoPostgres:
    with _starting:
        return _start(url)


@cache
def _start(url: str | None) -> Server | NoPostgres:
    atexit.register(_started.close)
    try:
        return _started.enter_context(provide_server(url))
    except NoPostgres as missing:
        return missing


def given_server(url: str) -> Server:
    import psycopg

    scheme, separator, rest = url.strip().partition("://")
    # Accept SQLAlchemy's form too, such as `postgresql+asyncpg://`.
    if not separator or scheme.lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise BadPostgresUrl("--postgres takes a URL such as postgresql://user:password@localhost:5432/postgres.")
    try:
        server = Server(f"postgresql://{rest}")
        named = psycopg.conninfo.conninfo_to_dict(server.url)
        query_names = {pair.partition("=")[0] for pair in urlsplit(server.url).query.split("&")}
    except (psycopg.Error, ValueError):
        # The parser's own message quotes the URL, password and all.
        raise BadPostgresUrl("The --postgres URL is malformed. Percent-encode any odd character in it.") from None
    if "dbname" in query_names:
        raise BadPostgresUrl("Name the database in the path of the --postgres URL: `dbname` would override ours.")
    try:
        with server.connect() as connection:
            query = "SELECT rolcreatedb OR rolsuper FROM pg_roles WHERE rolname = current_user"
            may_create, version = connection.execute(query).fetchone()[0], connection.info.server_version
            host, port = connection.info.host, connection.info.port
            server.address = f"{host}/.s.PGSQL.{port}" if host.startswith("/") else f"{host}:{port}"
            if connection.info.password and not named.get("password") and (parts := urlsplit(server.url)).hostname:
                # The password came from PGPASSWORD or ~/.pgpass, which a confined process cannot read.
                login = f"{quote(connection.info.user, safe='')}:{quote(connection.info.password, safe='')}"
                server.url = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()
    except psycopg.Error as error:
        reason = " ".join(str(error).split())
        if password := named.get("password"):
            reason = reason.replace(str(password), "[redacted]")
        raise BadPostgresUrl(f"Cannot use the --postgres server: {reason}") from None
    if not may_create:
        raise BadPostgresUrl("The --postgres user needs CREATEDB: each scenario gets a database of its own.")
    if version < 130000:
        raise BadPostgresUrl("The --postgres server must be PostgreSQL 13 or later.")
    return server


@contextmanager
def container_server() -> Iterator[Server]:
    if find_spec("testcontainers") is None:
        raise NoPostgres("testcontainers is not installed")
    docker_files = [
        "/var/run/docker.sock",
        f"/run/user/{os.getuid()}/docker.sock",
        f"{Path.home()}/.testcontainers.properties",
    ]
    if not (shutil.which("docker") or "DOCKER_HOST" in os.environ or any(map(os.path.exists, docker_files))):
        raise NoPostgres("Docker is not installed")
    from testcontainers.community.postgres import PostgresContainer

    with ExitStack() as stack:
        try:
            container = PostgresContainer(IMAGE, password=secrets.token_hex(16), driver=None)
            stack.enter_context(container.with_command(_scratch_options()))
        except Exception as error:  # Docker's client raises its own exceptions, and those of requests and urllib3.
            raise NoPostgres(f"Docker did not start {IMAGE} ({type(error).__name__})") from None
        yield Server(container.get_connection_url())


@contextmanager
def local_server() -> Iterator[Server]:
    programs, account = _programs_folder(), _unprivileged_account()
    password = secrets.token_hex(16)
    folder = Path(tempfile.mkdtemp(prefix="delegate-check-postgres-"))
    (folder / "password").write_text(password)
    if account:
        for path in (folder, folder / "password"):
            os.chown(path, account["user"], account["group"])

    def run(program: str, *arguments: str) -> None:
        command = [str(programs / program), "--pgdata=data", *arguments]
        try:
            subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, **account)
        except subprocess.CalledProcessError as error:
            raise NoPostgres(f"{program} failed ({' '.join(error.stderr.split())[:300]})") from None
        except OSError as error:
            raise NoPostgres(f"{program} did not start ({error.strerror})") from None

    # This process waits on a pipe from us, so it stops and removes the server even if we are killed.
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _CLEAN_UP, str(programs / "pg_ctl"), str(folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
        **account,
    )
    try:
        # Other users of this machine can reach the port, so require a password.
        login = ("--username=postgres", "--auth=password", "--pwfile=password")
        run("initdb", *login, "--no-locale", "--encoding=UTF8", "--no-sync")
        port = _free_port()
        options = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= {_scratch_options()}"
        run("pg_ctl", "start", "--log=log", f"--timeout={START_TIMEOUT_SECONDS}", "-o", options)
        yield Server(f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres")
    finally:
        janitor.communicate(b"\n")


def _scratch_options() -> str:
    return " ".join(f"-c {name}={value}" for name, value in SCRATCH_SETTINGS.items())


def _programs_folder() -> Path:
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    # Debian and Ubuntu keep it off the PATH.
    if installed := list(Path("/usr/lib/postgresql").glob("[0-9]*/bin/initdb")):
        return max(installed, key=lambda path: float(path.parts[-3])).parent
    raise NoPostgres("there is no initdb on the PATH")


def _unprivileged_account() -> dict[str, Any]:
    """Return the account to run as if we are root, which PostgreSQL refuses."""
    if os.name != "posix" or os.geteuid() != 0:
        return {}
    import pwd

    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        raise NoPostgres("initdb refuses root, and there is no user `nobody` to run it as") from None
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
