import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from delegate_check.conformance.host import postgres


def databases(server):
    with server.connect() as connection:
        return {name for (name,) in connection.execute("SELECT datname FROM pg_database")}


def missing(reason):
    def route():
        raise postgres.NoPostgres(reason)

    return route


def test_only_our_own_database_is_dropped_even_while_it_is_in_use(server):
    with server.connect() as connection:
        connection.execute(f"CREATE DATABASE {postgres.DATABASE_PREFIX}of_another_run")
    before = databases(server)
    with pytest.raises(ZeroDivisionError), server.empty_database() as url:
        left_open = psycopg.connect(url)
        assert left_open.execute("SELECT * FROM pg_stat_user_tables").fetchall() == []
        assert len(databases(server) - before) == 1
        raise ZeroDivisionError
    left_open.close()
    assert databases(server) == before


def test_a_url_from_sqlalchemy_settings_is_accepted(server):
    with postgres.provide_server(server.url.replace("postgresql:", " PostgreSQL+asyncpg:") + "\n") as given:
        assert given.url == server.url


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("127.0.0.1:{port}", "takes a URL"),
        ("postgresql://postgres:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://postgres:hunter2%zz@127.0.0.1:{port}/postgres", "malformed"),
        ("postgresql://postgres:hunter2@127.0.0.1:{port}/?dbname=postgres", "in the path"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(server, url, words):
    with pytest.raises(postgres.BadPostgresUrl, match=words) as caught:
        postgres.given_server(url.format(port=urlsplit(server.url).port))
    assert "hunter2" not in str(caught.value)


def test_a_user_who_cannot_create_databases_is_told_so(server):
    with server.connect() as connection:
        connection.execute("CREATE USER reader PASSWORD 'word'")
    with pytest.raises(postgres.BadPostgresUrl, match="CREATEDB"):
        postgres.given_server(f"postgresql://reader:word@127.0.0.1:{urlsplit(server.url).port}/postgres")


def test_without_docker_the_local_server_is_used(monkeypatch, server):
    monkeypatch.setattr(postgres, "container_server", missing("no Docker"))
    monkeypatch.setattr(postgres, "local_server", contextmanager(lambda: (yield server)))
    with postgres.provide_server(None) as found:
        assert found is server


def test_with_no_route_the_reason_names_each(monkeypatch):
    monkeypatch.setattr(postgres, "container_server", missing("no Docker"))
    monkeypatch.setattr(postgres, "local_server", missing("no initdb"))
    with pytest.raises(postgres.NoPostgres, match="not given, no Docker, and no initdb"), postgres.provide_server(None):
        pass


def test_a_local_server_goes_when_its_process_is_killed():
    program = "with postgres.local_server() as server: print(server.url, flush=True); input()"
    command = [sys.executable, "-c", f"from delegate_check.conformance.host import postgres\n{program}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        if not (url := child.stdout.readline().strip()):
            pytest.skip("There is no local PostgreSQL.")
        with postgres.Server(url).connect() as connection:
            data = Path(connection.execute("SHOW data_directory").fetchone()[0])
        child.kill()
    deadline = time.monotonic() + 30
    while data.parent.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not data.parent.exists()
    with pytest.raises(psycopg.OperationalError):
        postgres.Server(url).connect()
