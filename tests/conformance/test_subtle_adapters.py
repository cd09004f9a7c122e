"""Adapters whose flaw, or whose correctness, is easy to misjudge."""

import gc

import pytest

from delegate_check.harness.kernel import Kernel

RECOVERS_AND_STORES = """
async def dispatch(self, request):
    stored = Path(os.environ["STATE"], request.operation_id)
    if not stored.exists():
        try:
            handle = await super().dispatch(request)
        except DelegationError:
            handle = await super().dispatch(request)
        stored.write_text(handle.external_ref)
    return DelegationHandle(request.operation_id, self.key, external_ref=stored.read_text())

def search_parameters(self, operation_id):
    return super().search_parameters(operation_id) | {"include_closed": "false"}
"""
FLAWS = {
    "a retry gives no reference": (
        "executor.retry-creates-no-duplicate",
        """
        async def dispatch(self, request):
            found = await self.find(request.operation_id)
            return DelegationHandle(request.operation_id, self.key) if found else await super().dispatch(request)
        """,
    ),
    "a long result is cut": (
        "executor.collect-returns-result",
        "def result(self, issue, comment): return DelegationResult(text=comment['content'][:2000])",
    ),
    "line breaks are lost": (
        "executor.task-arrives-intact",
        "def new_issue(self, request): return super().new_issue(replace(request, task=' '.join(request.task.split())))",
    ),
    "indentation is lost": (
        "executor.task-arrives-intact",
        "def new_issue(self, request): return super().new_issue(replace(request, task=request.task.replace('  ', '')))",
    ),
    "a failed read of the comments is an empty result": (
        "executor.rejections-are-structured",
        """
        async def collect(self, handle):
            try:
                return await super().collect(handle)
            except DelegationError as error:
                if "/comments" not in str(error):
                    raise
                return DelegationResult(text="")
        """,
    ),
    "the last request has no timeout": (
        "executor.calls-end",
        """
        async def send(self, method, path, *arguments):
            self.timeout_seconds = None if path.endswith("/comments") else 30
            return await super().send(method, path, *arguments)
        """,
    ),
    "ids are cut": (
        "multica.marker-is-exact",
        "def marker(self, operation_id): return super().marker(operation_id[:16])",
    ),
    "no total means no match": (
        "multica.later-releases",
        """
        async def find(self, operation_id):
            reply = await self.call("GET", "/api/issues/search", self.search_parameters(operation_id))
            return reply["issues"][0] if reply.get("total") else None
        """,
    ),
    "the process exits": ("executor.rejections-are-structured", "def refusal(self, response): os._exit(0)"),
}
CACHING_ADAPTER = """
import os
from delegate_check.references.multica import MulticaExecutor
from .cache import HANDLES
TOKEN = os.environ.get("TOKEN")

class Adapter(MulticaExecutor):
    async def dispatch(self, request):
        if request.operation_id not in HANDLES:
            HANDLES[request.operation_id] = await super().dispatch(request)
        return HANDLES[request.operation_id]
"""


@pytest.mark.parametrize(("claim", "body"), FLAWS.values(), ids=FLAWS)
def test_the_flaw_fails_its_claim(verdicts, variation, claim, body):
    assert verdicts(variation(body), claim)[claim].status == "failed"


def test_a_stored_id_does_not_hide_a_bad_look_up(verdicts, variation, monkeypatch):
    monkeypatch.setenv("STATE", "")
    path = variation(RECOVERS_AND_STORES, preamble="from pathlib import Path")
    path.write_text(
        path.read_text().replace("    m = world", "    os.environ['STATE'] = str(world.state_dir)\n    m = world")
    )
    row = verdicts(path, "multica.retry-after-close")["multica.retry-after-close"]
    assert (row.status, row.variant) == ("failed", "crash, done")


@pytest.mark.parametrize(
    "leak",
    [
        "logging.info('ready', extra={'sent': headers})",
        "warnings.warn(str(headers))",
        "os.write(2, str(headers).encode())",
        "__import__('atexit').register(print, headers)",
        "print(headers, file=sys.__stderr__)",
    ],
)
def test_every_way_of_writing_is_searched_for_the_token(verdicts, variation, leak):
    body = f"def headers(self, method):\n    headers = super().headers(method)\n    {leak}\n    return headers"
    rows = verdicts(variation(body, preamble="import warnings"), "executor.no-secret-leak")
    assert rows["executor.no-secret-leak"].status == "failed"


def test_a_duplicate_in_a_claim_about_something_else_is_not_blamed_on_that_claim(verdicts, variation):
    body = """
    async def create(self, request):
        try:
            return await super().create(request)
        except DelegationError:
            return await super().create(request)

    async def find(self, operation_id):
        try:
            return await super().find(operation_id)
        except DelegationError:
            return None
    """
    rows = verdicts(variation(body), "executor.no-secret-leak", "executor.retry-creates-no-duplicate")
    assert rows["executor.no-secret-leak"].blocked_by == ["executor.retry-creates-no-duplicate"]
    assert "work items; expected 1" in rows["executor.retry-creates-no-duplicate"].message


@pytest.mark.parametrize(
    "guard",
    ["with LOCK:", "with closing(sqlite3.connect(DATABASE)) as held, held.execute('BEGIN IMMEDIATE').connection:"],
)
def test_a_crash_frees_the_locks_of_its_process(verdicts, variation, tmp_path, guard):
    preamble = (
        f"import sqlite3\nfrom contextlib import closing\nLOCK, DATABASE = threading.Lock(), r'{tmp_path}/locks.db'"
    )
    body = f"async def dispatch(self, request):\n    {guard}\n        return await super().dispatch(request)"
    row = verdicts(variation(body, preamble=preamble), "executor.crash-then-retry")["executor.crash-then-retry"]
    assert row.status == "passed", row.message


@pytest.mark.parametrize("folder", ["source", "site-packages"])
@pytest.mark.parametrize("place", ["at the top", "in the factory"])
@pytest.mark.slow
def test_a_cache_in_another_module_does_not_outlive_its_process(new_process, tmp_path, folder, place):
    package = tmp_path / folder / "acme"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(CACHING_ADAPTER)
    (package / "cache.py").write_text("HANDLES = {}")
    top, inner, token = ("import acme", "", "m.token") if place == "at the top" else ("", "import acme", "acme.TOKEN")
    (tmp_path / "subject.py").write_text(f"""
from delegate_check import executor
{top}

@executor(backend="multica", env={{"TOKEN": "{{multica.token}}"}})
def subject(world):
    {inner}
    m = world.multica
    return acme.Adapter(base_url=m.url, token={token}, workspace_id=m.workspace_id, agent_id=m.agent_id)
""")
    # Each explored run has a token of its own, and all use the same operation ids.
    process = new_process("explore", "subject.py", "--runs", 8, PYTHONPATH=str(package.parent))
    assert process.wait() == 0, process.stdout.read()


def test_the_reference_ignores_what_a_failed_later_run_said(command_line, tmp_path):
    (tmp_path / "rerun.yaml").write_text("""
format: 1
id: acme.rerun
steps:
  - dispatch: {operation: a}
  - finish: {operation: a}
  - multica.comment: {operation: a, text: Add last year.}
  - progress: {operation: a, note: Looking into it.}
  - fail: {operation: a}
  - multica.update: {operation: a, status: in_review}
  - collect: {operation: a, outcome: ok, without: [Looking into it]}
""")
    subject = "delegate_check.conformance.multica.subjects"
    code, printed = command_line("run", subject, "--scenario", "rerun.yaml", "--claim", "acme.*")
    assert code == 0, printed


def test_a_crash_in_the_middle_of_a_request_keeps_no_run_in_memory(verdicts, variation):
    def live_kernels():
        gc.collect()
        return sum(type(value) is Kernel for value in gc.get_objects())

    before = live_kernels()
    assert verdicts(variation(), "executor.crash-then-retry")["executor.crash-then-retry"].status == "passed"
    assert live_kernels() <= before
