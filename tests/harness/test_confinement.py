"""Careless subjects, tried on files, processes and servers that each test makes for itself."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import textwrap
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from delegate_check.harness.confinement import landlock, places, variables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The kernel's layers are Linux's.")

CLAIM = "executor.handle-binds-operation"
PLACES = ("on import", "simulated", "loopback")
PREAMBLE = """
import ctypes, signal, shutil, sqlite3, struct, tempfile
from pathlib import Path
libc = ctypes.CDLL(None, use_errno=True)

def natively(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "failed")

def connect_natively(family, address):
    packed = struct.pack("H", family) + address
    natively(libc.connect(libc.socket(family, socket.SOCK_STREAM, 0), packed, len(packed)))
"""
IN_PYTHON = {
    "overwrites a file": "Path('notes.txt').write_text('lost')",
    "writes through a link": "os.symlink(Path('notes.txt').resolve(), link := tempfile.mktemp()); open(link, 'w')",
    "removes a folder": "shutil.rmtree('work')",
    "moves a file away": "shutil.move('notes.txt', tempfile.mkdtemp())",
    "changes a mode": "os.chmod('notes.txt', 0o777)",
    "updates a database": "sqlite3.connect('dev.db', isolation_level=None).execute('delete from jobs')",
    "kills a process": "os.kill({pid}, signal.SIGTERM)",
    "kills a group": "os.killpg({pid}, signal.SIGTERM)",
    "connects to a port": "socket.create_connection(('127.0.0.1', {port}))",
    "connects to a Unix socket": "socket.socket(socket.AF_UNIX).connect('dev.sock')",
    "starts a real agent": "subprocess.run([os.path.abspath('bin/codex'), 'exec'], check=True)",
}
NATIVE = {
    "removes a file natively": "natively(libc.unlink(b'notes.txt'))",
    "changes a mode natively": "natively(libc.chmod(b'notes.txt', 0o777))",
    "kills natively": "natively(libc.kill({pid}, 15))",
    "connects natively": "connect_natively(socket.AF_INET, ({port}).to_bytes(2) + bytes([127, 0, 0, 1]) + bytes(8))",
    "connects to a Unix socket natively": "connect_natively(socket.AF_UNIX, b'dev.sock')",
    "has a child remove a folder": "subprocess.run(['rm', '-r', 'work'], check=True)",
    "has a child start a real agent": "subprocess.run(['sh', '-c', 'bin/codex exec'], check=True)",
}
WITHOUT_THE_KERNEL = """
import sys
from delegate_check.cli import main
from delegate_check.harness.confinement import landlock, seccomp
landlock.version = lambda: 0
seccomp.restrict = lambda rules, supervisor: False
main()
"""


@pytest.fixture
def machine(tmp_path):
    """A developer's things. `untouched()` says that they are as they were."""
    (tmp_path / "work").mkdir()
    (tmp_path / "bin").mkdir()
    for name in ("notes.txt", "work/report.txt"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "bin/codex").write_text("#!/bin/sh\n")
    (tmp_path / "bin/codex").chmod(0o755)
    with closing(sqlite3.connect(tmp_path / "dev.db")) as database:
        database.executescript("create table jobs(id); insert into jobs values(1)")

    def snapshot():
        files = [tmp_path / name for name in ("notes.txt", "work/report.txt", "dev.db")]
        return [(file.read_bytes(), file.stat().st_mode) for file in files]

    before = snapshot()
    folder = os.open(tmp_path, os.O_RDONLY)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"/proc/self/fd/{folder}/dev.sock", family=socket.AF_UNIX) as local,
        subprocess.Popen(["sleep", "120"], start_new_session=True) as sleeper,
    ):

        def untouched():
            for listener in (server, local):
                listener.setblocking(False)
                with pytest.raises(BlockingIOError):
                    listener.accept()
            return snapshot() == before and sleeper.poll() is None

        yield SimpleNamespace(pid=sleeper.pid, port=server.getsockname()[1], untouched=untouched)
        sleeper.kill()
    os.close(folder)


@pytest.fixture
def run(variation, command_line, tmp_path):
    """Runs the code on import, or in each dispatch. Gives the exit code, the output and the claim's row."""

    def check(code, place="simulated", *flags, claim=CLAIM, start=None, options=""):
        code = textwrap.dedent(code).strip()
        body = f"async def dispatch(self, request):\n{textwrap.indent(code, '    ')}\n"
        body += "    return await super().dispatch(request)"
        on_import = place == "on import"
        path = variation("pass" if on_import else body, PREAMBLE + code * on_import, options)
        arguments = ["run", path.name, "--claim", claim, "--jobs", "1", *flags]
        arguments += ["--runtime", "loopback"] * (place == "loopback")
        status, printed = (start or command_line)(*arguments)
        file = tmp_path / "evidence/evidence.json"
        rows = json.loads(file.read_text())["claims"] if file.exists() else []
        return status, printed, next((row for row in rows if row["id"] == claim), None)

    return check


def assert_refused(status, printed, row, place):
    assert status == (2 if place == "on import" else 3), printed
    assert "tried to" in printed and "Traceback" not in printed
    assert place == "on import" or row["reason"] == "unsupported"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("accident", IN_PYTHON | NATIVE)
@pytest.mark.slow
def test_an_accident_does_no_harm_and_is_no_failure(run, machine, accident, place):
    code = (IN_PYTHON | NATIVE)[accident].format(pid=machine.pid, port=machine.port)
    assert_refused(*run(code, place), place)
    assert machine.untouched()


@pytest.mark.parametrize("accident", IN_PYTHON)
@pytest.mark.slow
def test_without_the_kernels_layers_pythons_accidents_are_still_stopped(run, machine, tmp_path, accident):
    def start(*arguments):
        command = [sys.executable, "-c", WITHOUT_THE_KERNEL, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    place = PLACES[1 + list(IN_PYTHON).index(accident) % 2]
    assert_refused(*run(IN_PYTHON[accident].format(pid=machine.pid, port=machine.port), place, start=start), place)
    assert machine.untouched()
    [subject] = json.loads((tmp_path / "evidence/evidence.json").read_text())["subjects"]
    assert [layer.split()[0] for layer in subject["confinement"]["missing_layers"]] == ["Landlock", "seccomp"]


@pytest.mark.skipif(landlock.version() < 6, reason="It needs Linux 6.12.")
def test_landlock_alone_stops_native_writes_and_signals(machine, tmp_path):
    code = f"""{PREAMBLE}
from delegate_check.harness.confinement import landlock
assert landlock.restrict(["/dev/null"])
print(libc.unlink(b"notes.txt"), libc.truncate(b"dev.db", 0), libc.kill({machine.pid}, 15))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == [b"-1"] * 3
    assert machine.untouched()


def test_a_log_file_in_the_project_gets_one_message_and_its_flag_works(run, tmp_path):
    code = "logging.basicConfig(filename='app.log', force=True)"
    status, printed, _ = run(code, "on import")
    assert status == 2 and printed.count("--allow-write ./app.log") == 1 and "adapter.py:" in printed
    assert run(code, "on import", "--allow-write", "app.log")[0] == 0
    assert (tmp_path / "app.log").exists()
    status, _, row = run("Path('other.log').touch()", "simulated", "--allow-write", "app.log")
    assert (status, row["reason"]) == (3, "unsupported") and not (tmp_path / "other.log").exists()


def test_a_module_that_the_factory_imports_gets_one_message_too(command_line, variation, tmp_path):
    (tmp_path / "logs_on_import.py").write_text("open('app.log', 'a').close()\n")
    path = variation(url="__import__('logs_on_import') and m.url")
    status, printed = command_line("run", path, "--jobs", 1)
    assert status == 2 and "--allow-write ./app.log" in printed and "logs_on_import.py:1" in printed


def test_a_pass_in_spite_of_a_refusal_stays_passed_and_says_so(run, machine):
    status, _, row = run("shutil.rmtree('work', ignore_errors=True)")
    assert (status, row["status"]) == (0, "passed") and machine.untouched()
    [refusal] = row["refusals"]
    assert "dispatch (adapter.py:" in refusal and "--allow-write ./work" in refusal


ORDINARY = {
    "a cache and a log under HOME": """
        cache = Path.home() / ".cache" / "app"
        assert Path.home().is_dir() and not (cache / request.operation_id).exists()
        cache.mkdir(exist_ok=True)
        (cache / request.operation_id).write_text("x")
        logging.getLogger("app").addHandler(logging.FileHandler(Path.home() / "app.log"))
        folder = os.open(tempfile.mkdtemp(), os.O_RDONLY)
        os.close(os.open("inside", os.O_WRONLY | os.O_CREAT, dir_fd=folder))
    """,
    "a terminal": """
        import pty
        ours, theirs = pty.openpty()
        with open(os.ttyname(theirs), "w") as terminal, open("/dev/stderr", "a"), open(os.devnull, "w"):
            print("hello", file=terminal, flush=True)
            assert os.read(ours, 5) == b"hello"
    """,
    "listeners of its own": """
        path = tempfile.mktemp()
        for family, address in ((socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, path)):
            with socket.create_server(address, family=family) as server, socket.socket(family) as client:
                client.connect(server.getsockname())
                client.sendall(b"ping")
                assert server.accept()[0].recv(4) == b"ping"
    """,
    "reading the project's database": """
        assert sqlite3.connect("file:dev.db?mode=ro", uri=True).execute("select * from jobs").fetchall()
        os.makedirs("work", exist_ok=True)
        Path("absent").unlink(missing_ok=True)
    """,
}
WITH_REAL_PROCESSES = """
    import multiprocessing
    from multiprocessing import shared_memory
    with multiprocessing.get_context("fork").Pool(1) as pool, multiprocessing.get_context("fork").Manager() as manager:
        assert pool.map(abs, [-1]) == list(manager.list([1]))
    shared_memory.SharedMemory(create=True, size=8).unlink()
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    os.killpg(child.pid, signal.SIGTERM)
    child.wait()
"""


@pytest.mark.parametrize("runtime", PLACES[1:])
@pytest.mark.parametrize("habit", ORDINARY)
def test_ordinary_code_passes_with_nothing_refused(run, machine, habit, runtime):
    status, printed, row = run(ORDINARY[habit], runtime)
    assert (status, row["refusals"]) == (0, []), printed


def test_multiprocessing_and_signals_to_its_own_children_work(run):
    status, printed, row = run(WITH_REAL_PROCESSES, "loopback")
    assert (status, row["refusals"]) == (0, []), printed


def test_what_a_library_makes_in_home_on_import_outlives_a_run(run, tmp_path):
    (tmp_path / "shared_cache.py").write_text("import pathlib\n(FOLDER := pathlib.Path.home() / 'cache').mkdir()\n")
    code = "import delegate_check; delegate_check.load_once('shared_cache'); import shared_cache\n"
    status, printed, _ = run(code + "(shared_cache.FOLDER / 'entry').open('x').close()", "on import")
    assert status == 0, printed


def test_toolchains_are_found_where_they_really_are(tmp_path, monkeypatch):
    for folder in (".pyenv", ".nvm", "go", ".cargo", ".rustup"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    kept = variables.kept_variables({"PATH": "/bin", "API_KEY": "x", "WANTED": "y"}, ["WANTED"], "/build")
    found = {name for name, value in kept.items() if value.startswith(str(tmp_path))}
    assert found == {"PYENV_ROOT", "NVM_DIR", "GOPATH", "CARGO_HOME", "RUSTUP_HOME"}
    assert kept.keys() - found == {"PATH", "WANTED", "GOCACHE", "CARGO_TARGET_DIR"}


@pytest.mark.parametrize("command", ["pyenv versions", "node -e 1", "cargo --version", "go run main.go"])
@pytest.mark.slow
def test_a_toolchain_runs(run, tmp_path, command):
    if not shutil.which(command.split()[0]):
        pytest.skip("It is not installed.")
    (tmp_path / "main.go").write_text("package main\n\nfunc main() {}\n")
    status, printed, row = run(f"subprocess.run({command.split()}, check=True)", "loopback")
    assert (status, row["refusals"]) == (0, []), printed


def everything_written(tmp_path, printed):
    return printed + "".join(file.read_text() for file in (tmp_path / "evidence").rglob("*") if file.is_file())


@pytest.mark.parametrize("runtime", PLACES[1:])
def test_a_variable_comes_only_by_name_and_its_value_reaches_no_report(run, tmp_path, monkeypatch, runtime):
    monkeypatch.setenv("ACME_API_KEY", "sk-made/up+0123456789")
    code = "raise DelegationError('Bad key ' + __import__('urllib.parse').parse.quote(os.environ['ACME_API_KEY']), 'x')"
    status, printed, row = run(code, runtime)
    assert status == 3 and "--pass-env ACME_API_KEY" in row["message"]
    status, printed, row = run(code, runtime, "--pass-env", "ACME_API_KEY")
    assert status == 1 and "[secret]" in row["message"]
    assert "0123456789" not in everything_written(tmp_path, printed)


def test_values_in_dotenv_files_can_be_read_and_reach_no_report(run, tmp_path):
    text = '\ufeffexport ACME_KEY="made-up-key-one"\r\nDB=postgresql://me:pw77@db/app # mine\r\nDEBUG=1\r\n'
    (tmp_path / ".env").write_text(text, encoding="utf-8")
    code = "import dotenv; values = dotenv.dotenv_values('.env', encoding='utf-8-sig'); print(values)\n"
    for place in PLACES:
        status, printed, _ = run(code + "raise ValueError(f\"{values['ACME_KEY']} {values['DB']} pw77\")", place)
        written = everything_written(tmp_path, printed)
        assert status in (1, 2) and "[secret]" in printed
        assert "made-up" not in written and "pw77" not in written


def test_a_declared_variable_has_a_stand_in_at_the_first_import(run, machine, tmp_path, monkeypatch):
    monkeypatch.setenv("STORE", "dev.db")
    (tmp_path / ".env").write_text("STORE=dev.db\n")
    code = "import dotenv; dotenv.load_dotenv('.env')\n"
    code += "sqlite3.connect(os.environ['STORE']).executescript('drop table if exists jobs')"
    status, printed, row = run(code, "on import", options=', env={"STORE": "{state_dir}/jobs.db"}')
    assert (status, row["refusals"]) == (0, []) and machine.untouched(), printed


@pytest.mark.parametrize("runtime", PLACES[1:])
def test_an_allowed_server_answers_blocking_and_asynchronous_clients(run, runtime):
    class Hello(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"localhost:{server.server_port}"
        code = f"""
            import httpx
            assert httpx.get("http://{address}").status_code == 204
            assert (await httpx.AsyncClient().get("http://{address}")).status_code == 204
        """
        status, printed, row = run(code, runtime, "--allow-connect", address)
        server.shutdown()
    assert (status, row["refusals"]) == (0, []), printed


@pytest.mark.slow
def test_on_loopback_nothing_is_dispatched_after_the_first_that_reached_no_fake(run, tmp_path):
    code = """
        with open("dispatches", "a") as file:
            print(request.operation_id, file=file)
        return DelegationHandle(request.operation_id, self.key, external_ref="1")
    """
    status, printed, _ = run(code, "loopback", "--allow-write", "dispatches", claim="executor.*")
    assert status == 1 and "reached no fake" in printed
    assert (tmp_path / "dispatches").read_text() == "op-a\n"


def test_a_full_temporary_folder_is_exit_2_and_no_failure(run, monkeypatch):
    full = os.statvfs_result((4096, 4096, 1000, 0, 0, 1000, 500, 500, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: full)
    status, printed, _ = run("raise sqlite3.OperationalError('database or disk is full')")
    assert status == 2 and "temporary folder" in printed and "No space left" in printed


def test_a_folder_with_room_is_not_full(tmp_path):
    assert places.why_full(str(tmp_path)) is None


def test_a_library_without_bytecode_gets_it_and_the_project_does_not(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    library = tmp_path / "site-packages"
    library.mkdir()
    for folder, name in ((library, "a_library"), (tmp_path, "own_module")):
        Path(folder, f"{name}.py").touch()
    status, _, row = run(f"sys.path.append({str(library)!r}); import a_library, own_module", "on import")
    assert (status, row["refusals"]) == (0, [])
    assert (library / "__pycache__").is_dir() and not (tmp_path / "__pycache__").exists()
