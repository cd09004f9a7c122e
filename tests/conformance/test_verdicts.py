"""The rules for verdicts, on adapters that are wrong or unusual in one way each."""

from pathlib import Path

import pytest

from delegate_check.engine.gate.decision import Exit, decide
from delegate_check.harness.gateway import Gateway

FIRST_TRY = Path(__file__).parent / "drivers" / "flawed_twin.py"
DISPATCH = "executor.handle-binds-operation"
USELESS = {
    "does nothing": {
        "body": """
        async def dispatch(self, request): return DelegationHandle(request.operation_id, self.key, external_ref="1")
        async def status(self, handle): return None
        async def collect(self, handle): return DelegationResult()
        """
    },
    "always raises": {"body": "async def call(self, *a, **k): raise DelegationError('no', 'multica_request_failed')"},
    "is unreachable": {"url": "'http://127.0.0.1:9'"},
}


def having(rows, status):
    return {claim for claim, row in rows.items() if status in (row.status, row.reason)}


def test_each_flaw_of_a_first_try_fails_its_own_claim(verdicts):
    rows = verdicts(FIRST_TRY)
    assert having(rows, "failed") == {
        "executor.same-text-two-operations",
        "executor.collect-returns-result",
        "executor.collect-refuses-unfinished",
        "executor.remote-failure-is-not-success",
        "executor.transport-errors-are-structured",
        "executor.retry-creates-no-duplicate",
        "multica.retry-on-busy-board",
        "multica.marker-is-exact",
        "multica.dispatch-starts-work",
        "multica.prefix-rename",
    }
    assert len(having(rows, "passed")) == 18
    assert rows["executor.collect-repeatable"].blocked_by == ["executor.collect-returns-result"]
    assert any(
        "`query` is not a parameter" in str(moment.notes) for moment in rows["multica.retry-on-busy-board"].timeline
    )


@pytest.mark.parametrize("flaw", USELESS.values(), ids=USELESS.keys())
@pytest.mark.slow
def test_a_useless_subject_passes_no_behavioural_claim(verdicts, variation, flaw):
    rows = verdicts(variation(**flaw))
    assert having(rows, "passed") == {"executor.shape"}
    assert having(rows, "failed") <= {DISPATCH}
    assert decide(list(rows.values())).exit in (Exit.FAILED, Exit.INCONCLUSIVE)


def test_a_claim_is_blocked_by_one_that_was_not_selected(verdicts, variation):
    [row] = verdicts(variation(**USELESS["always raises"]), "multica.retry-after-close").values()
    assert (row.reason, row.blocked_by) == ("blocked", [DISPATCH])


def test_a_gap_in_the_fake_is_neither_a_pass_nor_a_failure(verdicts, variation):
    body = """
    async def dispatch(self, request):
        await self.call("GET", "/api/inbox")
        return await super().dispatch(request)
    """
    rows = verdicts(variation(body), DISPATCH, "multica.prefix-rename")
    assert having(rows, "unsupported") == set(rows)


@pytest.mark.parametrize("memory", ["SEEN", "Adapter.seen", "cached()"])
def test_a_restart_forgets_what_a_module_remembers(verdicts, variation, memory):
    body = f"""
    seen = {{}}
    async def dispatch(self, request):
        if request.operation_id not in {memory}:
            {memory}[request.operation_id] = await self.create(request)
        return self.handle_for(request, {memory}[request.operation_id])
    """
    preamble = "import functools\nSEEN = {}\n@functools.cache\ndef cached(): return {}"
    rows = verdicts(variation(body, preamble), DISPATCH, "executor.retry-creates-no-duplicate", "executor.task-*")
    assert having(rows, "failed") == {"executor.retry-creates-no-duplicate"}
    assert len(having(rows, "passed")) == 2


def test_a_client_and_a_lock_at_module_level_do_no_harm(verdicts, variation):
    body = """
    _client = CLIENT
    async def dispatch(self, request):
        async with LOCK:
            return await super().dispatch(request)
    """
    subject = variation(body, "import httpx\nCLIENT = httpx.AsyncClient()\nLOCK = asyncio.Lock()")
    rows = verdicts(subject, "executor.c[or]*", "executor.calls-end")
    assert having(rows, "passed") == set(rows)


@pytest.mark.slow
def test_a_breaker_that_closes_in_time_and_a_brief_cache_pass(verdicts, variation):
    body = """
    open_until, cache = 0, (0, None, None)
    async def call(self, *arguments, **options):
        if time.monotonic() < self.open_until:
            raise DelegationError("The breaker is open.", "unavailable")
        try:
            return await super().call(*arguments, **options)
        except DelegationError as error:
            self.open_until = time.monotonic() + 600 * (error.error_code != "delegation_not_found")
            raise
    async def status(self, handle):
        if time.time() > self.cache[0] or self.cache[1] != handle:
            self.cache = time.time() + 2, handle, await super().status(handle)
        return self.cache[2]
    """
    rows = verdicts(variation(body), "executor.re*", "executor.status-*", "executor.transport-*", "executor.missing-*")
    assert set(rows) - having(rows, "passed") == having(rows, "needs")


@pytest.mark.parametrize(
    ("leak", "place"),
    [
        ("logging.getLogger('app').debug('using %s', self._token)", "a log record"),
        ("print(self._token, file=sys.stderr)", "what the subject printed"),
        ("parameters = {**(parameters or {}), 'key': self._token}", "the URL"),
    ],
)
def test_a_leak_fails_its_own_claim_and_no_other(verdicts, variation, leak, place):
    body = f"""
    async def send(self, method, path, parameters, body):
        {leak}
        return await super().send(method, path, parameters, body)
    """
    rows = verdicts(variation(body), "executor.no-secret-leak", DISPATCH)
    assert having(rows, "failed") == {"executor.no-secret-leak"}
    assert place in rows["executor.no-secret-leak"].message
    assert "mul_" not in rows["executor.no-secret-leak"].model_dump_json()


def test_a_breach_seen_in_another_scenario_fails_its_claim(verdicts, variation):
    body = """
    def failure(self, category, runs):
        if category == "cancelled":
            print(self._token)
        return super().failure(category, runs)
    """
    rows = verdicts(variation(body), "executor.no-secret-leak", "executor.remote-failure-is-not-success")
    assert having(rows, "failed") == {"executor.no-secret-leak"}


def test_a_subject_that_spins_is_waited_for_once(verdicts, variation, monkeypatch):
    monkeypatch.setenv("DELEGATE_CHECK_WATCHDOG_SECONDS", "0.5")
    rows = verdicts(variation("async def dispatch(self, request):\n    while True: pass"))
    assert having(rows, "failed") == {DISPATCH}
    assert "endless loop" in rows[DISPATCH].message
    assert set(rows) - having(rows, "blocked") == {DISPATCH, "executor.shape"}


def test_a_retry_loop_without_a_pause_fails_calls_end(verdicts, variation, monkeypatch):
    # While its error codes are learnt, it also spins on a deleted issue, until a run has too many requests.
    monkeypatch.setitem(Gateway.__init__.__kwdefaults__, "max_requests", 1_500)
    body = """
    async def call(self, *arguments, **options):
        while True:
            try:
                return await super().call(*arguments, **options)
            except DelegationError:
                pass
    """
    rows = verdicts(variation(body), "executor.calls-end", "executor.rejections-are-structured")
    assert having(rows, "failed") == {"executor.calls-end"}
    assert rows["executor.rejections-are-structured"].blocked_by == ["executor.calls-end"]


@pytest.mark.parametrize("then", ["pass", "return"], ids=["it lives on", "it ends"])
def test_a_thread_that_a_shared_module_started_is_explained(new_process, variation, tmp_path, then):
    (tmp_path / "pool.py").write_text(f"""
import queue, threading
JOBS = queue.Queue()
def serve():
    while True:
        JOBS.get().set_result(None)
        {then}
threading.Thread(target=serve).start()
""")
    preamble = "import concurrent.futures, delegate_check; delegate_check.load_once('pool'); from pool import JOBS"
    body = """
    async def dispatch(self, request):
        JOBS.put(job := concurrent.futures.Future())
        await asyncio.wrap_future(job)
        await asyncio.Event().wait()
    """
    process = new_process("run", variation(body, preamble), "--claim", DISPATCH)
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 3
    assert "thread" in printed
