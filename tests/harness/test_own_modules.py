"""Each simulated process has the subject's modules to itself, as a real one would."""

import asyncio
import importlib
import logging
import os
import sys
import textwrap
import threading
from types import SimpleNamespace

import pytest

from delegate_check.harness import application, own_modules
from delegate_check.harness.first_import import importing_subject
from delegate_check.harness.simulated import SimulatedRuntime
from delegate_check.harness.workers import Launch


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Writes modules, imports `app` once as loading does, and gives a function that calls `app.call` in workers."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(own_modules, "_loaded_once", set())

    def write(app, **others):
        for name, text in {"app": app, **others}.items():
            path = tmp_path / f"{name.replace('_', '/', 1)}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        with importing_subject():
            importlib.import_module("app")
        code = application.Application()

        def run(*names):
            """Each name is a call in that worker, and `!name` crashes it."""
            runtime, workers, answers = SimulatedRuntime(0), {}, []

            def guest():
                return SimpleNamespace(call=importlib.import_module("app").call, stop=lambda: asyncio.sleep(0))

            async def main():
                for name in names:
                    if name.startswith("!"):
                        workers.pop(name[1:]).crash()
                        continue
                    if name not in workers:
                        workers[name] = await runtime.launch(name, Launch(guest, env={"WHO": name}, application=code))
                    reply = await workers[name].call("call", {}, within_seconds=600)
                    answers.append(reply.value if reply.returned else str(reply))
                for worker in workers.values():
                    await worker.call("stop", {}, within_seconds=600)

            runtime.run(main)
            run.output = [(one.worker, one.text) for one in runtime.trace.output if one.text != "\n"]
            return answers

        return run

    yield write
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__spec__", "")):
            del sys.modules[name]


def test_workers_share_no_module_and_no_variable_and_a_restart_forgets(program):
    run = program(
        """
        import os
        from shop import cache
        WHO = os.environ.get("WHO")

        async def call():
            from shop.late import SEEN
            import shop.cache
            assert shop.cache is cache
            cache.COUNTS["calls"] = cache.COUNTS.get("calls", 0) + 1
            SEEN.append(os.environ["WHO"])
            os.environ["MARK"] = os.environ.get("MARK", "") + "x"
            return WHO, cache.COUNTS["calls"], "".join(SEEN), os.environ["MARK"]
        """,
        shop___init__="",
        shop_cache="import collections\nCOUNTS = collections.UserDict()",
        shop_late="SEEN = []",
    )
    first = sys.modules["app"]
    expected = [("a", 1, "a", "x"), ("b", 1, "b", "x"), ("a", 2, "aa", "xx"), ("a", 1, "a", "x"), ("b", 2, "bb", "xx")]
    assert run("a", "b", "a", "!a", "a", "b") == expected == run("a", "b", "a", "!a", "a", "b")
    assert sys.modules["app"] is first and "shop.late" not in sys.modules and "MARK" not in os.environ


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_what_a_module_does_as_it_is_imported_works_in_each_process(program):
    run = program("""
        import asyncio, os, signal, subprocess, threading, time
        signal.signal(signal.SIGUSR1, signal.getsignal(signal.SIGUSR1))
        VERSION = subprocess.check_output(["echo", "1.0"], text=True, timeout=30).strip()
        READY = asyncio.run(asyncio.sleep(0, "ready"))
        TICKS = []

        def tick():
            import app
            while True:
                time.sleep(0.01 if "WHO" not in os.environ else 10)
                app.TICKS.append(1)

        threading.Thread(target=tick, name="ticker").start()
        time.sleep(0.001)

        async def call():
            await asyncio.sleep(35)
            return VERSION, READY, len(TICKS)
    """)
    assert run("a", "!a", "a") == [("1.0", "ready", 3)] * 2
    for thread in threading.enumerate():
        if thread.name == "ticker":
            thread.join(5)
            assert not thread.is_alive()


def test_log_handlers_and_exit_handlers_belong_to_their_process(program):
    handlers = list(logging.root.handlers)
    run = program("""
        import atexit, logging, logging.config, logging.handlers, os, queue, sys
        WHO = os.environ.get("WHO")
        logging.config.dictConfig({"version": 1})
        before = logging.getLogRecordFactory()

        def counted(*args, **options):
            record = before(*args, **options)
            record.depth = getattr(record, "depth", 0) + 1
            return record

        logging.setLogRecordFactory(counted)
        log, records = logging.getLogger("shop"), queue.Queue()
        if not log.handlers:
            log.addHandler(logging.handlers.QueueHandler(records))
        printer = logging.StreamHandler(sys.stderr)
        printer.setFormatter(logging.Formatter(f"{WHO} %(depth)s %(message)s"))
        listener = logging.handlers.QueueListener(records, printer)
        listener.start()
        atexit.register(print, f"bye from {WHO}")
        atexit.register(listener.stop)

        async def call():
            log.debug("hello")
    """)
    for _ in range(2):
        run("a", "b", "a", "!b")
        printed = [(worker, text.strip()) for worker, text in run.output if not text.startswith("DEBUG")]
        assert printed == [("a", "a 1 hello"), ("b", "b 1 hello"), ("a", "a 1 hello"), ("a", "bye from a")]
    assert logging.root.handlers == handlers and not logging.getLogger("shop").handlers
    assert logging.getLogRecordFactory() is logging.LogRecord


def test_loguru_can_be_set_up_by_each_process_and_its_sinks_are_seen(program):
    if importlib.util.find_spec("loguru") is None:
        pytest.skip("loguru is not installed")
    run = program("""
        import os
        from loguru import logger
        logger.remove(0)
        logger.add(os.devnull, format="{message}", enqueue=True)

        async def call():
            logger.info("from {}", os.environ["WHO"])
    """)
    assert run("a", "b") == [None, None]
    assert run.output == [("a", "from a"), ("b", "from b")]


def test_models_and_an_engine_at_module_level(program, tmp_path):
    pytest.importorskip("sqlalchemy")
    run = program(f"""
        import os, pydantic
        from sqlalchemy import Engine, event, func, orm, select
        from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
        engine, WHO = create_async_engine("sqlite+aiosqlite:///{tmp_path}/db"), os.environ.get("WHO")

        @event.listens_for(Engine, "connect")
        def connected(connection, record):
            print("connected", end=f" in {{WHO}}")

        class Base(orm.DeclarativeBase): ...

        class Row(Base):
            __tablename__ = "rows"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

        class Answer(pydantic.BaseModel):
            count: "Count"

        Count = int

        async def call():
            async with engine.begin() as connection:
                await connection.run_sync(Base.metadata.create_all)
            async with async_sessionmaker(engine).begin() as session:
                session.add(Row())
                return Answer(count=await session.scalar(select(func.count(Row.id)))).count
    """)
    assert run("a", "!a", "b", "b") == [1, 2, 3]
    assert {one for one in run.output if one[1].startswith(" in ")} == {("a", " in a"), ("b", " in b")}


def test_a_module_that_is_loaded_once_is_shared_and_its_neighbours_are_not(program):
    run = program(
        """
        import delegate_check
        delegate_check.load_once("shop.models")
        from shop import cache, models

        async def call():
            models.USES.append(1)
            cache.USES.append(1)
            from shop import cache as again
            return len(models.USES), len(again.USES)
        """,
        shop___init__="",
        shop_models="USES = []",
        shop_cache="USES = []",
    )
    assert run("a", "b", "a") == [(1, 1), (2, 1), (3, 2)]


def test_slow_imports_are_reported_once_with_the_way_out(program, monkeypatch, capsys):
    monkeypatch.setattr(application, "SLOW_SECONDS", 0.001)
    run = program("import heavy\nasync def call(): ...", heavy="sum(range(500_000))")
    for _ in range(6):
        run("a")
    assert capsys.readouterr().err.count('`delegate_check.load_once("heavy")`') == 1


@pytest.mark.parametrize(("origin", "uses"), [('{"dir_info": {}}', [1, 1]), ('{"archive_info": {}}', [1, 2])])
def test_a_package_installed_from_its_source_folder_is_the_subjects(program, tmp_path, monkeypatch, origin, uses):
    site, name = tmp_path / "site-packages", f"service{uses[1]}"
    (record := site / f"{name}-1.dist-info").mkdir(parents=True)
    for file, text in {"direct_url.json": origin, "INSTALLER": "pip", "RECORD": f"{name}.py,,"}.items():
        (record / file).write_text(text)
    (site / f"{name}.py").write_text("USES = []")
    monkeypatch.syspath_prepend(site)
    run = program(f"from {name} import USES\nasync def call():\n    USES.append(1)\n    return len(USES)")
    assert run("a", "b") == uses


def test_each_process_has_its_own_pid_and_its_own_hash_of_a_text(program):
    run = program("""
        import os, pathlib
        LOCK = pathlib.Path(__file__).with_name("lock")

        class Key(str):
            def __hash__(self):
                return hash(str(self))

        def lives(pid):
            try:
                return os.kill(pid, 0) is None
            except ProcessLookupError:
                return False

        async def call():
            assert {Key("a"): 1}["a"] and hash(7) == 7
            holder = int(LOCK.read_text()) if LOCK.exists() else os.getpid()
            LOCK.write_text(str(os.getpid()))
            return os.getpid(), hash("a"), hash(("a", 1)), lives(holder)
    """)
    first, again, other, restarted = run("a", "a", "b", "!b", "b")
    assert first == again and (other[3], restarted[3]) == (True, False)
    assert all(len(set(values)) == 3 for values in zip(first[:3], other[:3], restarted[:3], strict=True))
