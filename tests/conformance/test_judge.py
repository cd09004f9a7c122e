"""The judge, on flaws that no claim was written for, and on correct adapters of unusual styles."""

from pathlib import Path

import pytest

import delegate_check

RESULT, UNFINISHED = "executor.collect-returns-result", "executor.collect-refuses-unfinished"
NOT_SUCCESS, ONCE = "executor.remote-failure-is-not-success", "executor.retry-creates-no-duplicate"
# The claim that fails, the claim in whose scenario that shows, and the flaw.
FLAWS = {
    "a second start": (
        ONCE,
        RESULT,
        """
        async def create(self, request):
            issue = await super().create(request)
            await self.call("POST", f"/api/issues/{issue['id']}/comments", body={"content": "Please begin."})
            return issue
        """,
    ),
    "silence is a success": (
        NOT_SUCCESS,
        NOT_SUCCESS,
        "def delivery(self, comments): return super().delivery(comments) or {}",
    ),
    "it waits for a status": (
        "executor.failure-is-distinguishable",
        RESULT,
        "def is_finished(self, category, runs): return category != 'todo' and super().is_finished('', runs)",
    ),
    "the status alone decides": (
        UNFINISHED,
        RESULT,
        "def is_finished(self, category, runs): return category == 'in_review' or super().is_finished('', runs)",
    ),
    "a question is the result": (
        UNFINISHED,
        UNFINISHED,
        "def category(self, issue): return super().category(issue).replace('blocked', 'done')",
    ),
    "any failed run is final": (
        UNFINISHED,
        RESULT,
        """
        def failure(self, category, runs):
            return super().failure(category, [run for run in runs if run["status"] == "failed"] or runs)
        """,
    ),
    "only queued and running runs go on": (
        UNFINISHED,
        RESULT,
        """
        def failure(self, category, runs):
            known = ("queued", "deferred", "running", "completed")
            return super().failure(category, [run if run["status"] in known else {"status": "failed"} for run in runs])
        """,
    ),
    "a failed poll is failed work": (
        UNFINISHED,
        "executor.recovers-after-outage",
        """
        async def collect(self, handle):
            try:
                return await super().collect(handle)
            except DelegationError as error:
                if error.error_code != "multica_request_failed":
                    raise
                return DelegationResult(error_code="multica_work_failed")
        """,
    ),
    "the first answer is kept": (
        RESULT,
        RESULT,
        "def delivery(self, comments): return super().delivery(comments[::-1])",
    ),
    "a private path is an artifact": (
        RESULT,
        "executor.capabilities-are-true",
        """
        def result(self, issue, comment):
            return DelegationResult(text=comment["content"], artifacts=[file["url"] for file in comment["attachments"]])
        """,
    ),
    "any line is the marker": (
        ONCE,
        ONCE,
        "def owns(self, issue, operation_id): return self.marker(operation_id) in issue['description'].splitlines()",
    ),
    "the date is in the marker": (
        ONCE,
        ONCE,
        "def marker(self, name): return super().marker(name + time.strftime('%F'))",
    ),
    "the pid is in the marker": (ONCE, ONCE, "def marker(self, name): return super().marker(f'{name}{os.getpid()}')"),
    "hash() is the marker": (ONCE, ONCE, "def marker(self, name): return super().marker(str(hash(name)))"),
    "ids are folded": (
        "executor.same-text-two-operations",
        "executor.same-text-two-operations",
        "def marker(self, name): return super().marker(name.lower())",
    ),
    "ids are cut": (
        "executor.same-text-two-operations",
        "executor.same-text-two-operations",
        "def marker(self, name): return super().marker(name[:64])",
    ),
    "blank lines are dropped": (
        "executor.task-arrives-intact",
        "executor.task-arrives-intact",
        r"def new_issue(self, given): return super().new_issue(replace(given, task=given.task.replace('\n\n', '\n')))",
    ),
}
BLOCKING = """
async def dispatch(self, request):
    handle = await super().dispatch(request)
    for _ in range(100):
        try:
            await self.collect(handle)
            return handle
        except DelegationError as error:
            if error.error_code != "delegation_not_ready":
                raise
        await asyncio.sleep(10)
    raise DelegationError("The work takes too long.", "timed_out")
"""
AT_MOST_ONCE = """
async def dispatch(self, request):
    note = Path(os.environ["STATE"], self.marker(request.operation_id))
    if not note.exists():
        note.touch()
        try:
            note.write_text((await self.create(request))["id"])
        except DelegationError as error:
            if "HTTP 4" in str(error):
                note.unlink()
            raise
    if not note.read_text():
        raise DelegationError("An earlier create may have landed.", "outcome_unknown")
    return DelegationHandle(request.operation_id, self.key, external_ref=note.read_text())
"""
HOOKS = """
async def cancel(self, handle):
    for run in await self.rows(f"/api/issues/{handle.external_ref}/task-runs"):
        await self.call("POST", f"/api/issues/{handle.external_ref}/tasks/{run['id']}/cancel")

async def follow_up(self, handle, text):
    await self.call("POST", f"/api/issues/{handle.external_ref}/comments", body={"content": text})
    return handle
"""


def others(rows):
    return {
        row.id: (row.reason, row.message) for row in rows.values() if row.status != "passed" and row.reason != "needs"
    }


@pytest.mark.parametrize(("claim", "seen_in", "body"), FLAWS.values(), ids=FLAWS)
def test_the_flaw_fails_the_claim_that_names_its_harm(verdicts, variation, claim, seen_in, body):
    row = verdicts(variation(body), claim, seen_in)[claim]
    assert row.status == "failed"
    assert f"--claim {seen_in}" in row.command


def test_the_advice_on_results_is_right_to_the_letter(verdicts, variation):
    body = """
    async def collect(self, handle):
        issue = await self.fetch(handle)
        runs = await self.rows(f"/api/issues/{issue['id']}/task-runs")
        if any(run["status"] not in ("completed", "failed", "cancelled") for run in runs):
            raise DelegationError("It goes on.", "not_ready")
        outputs = {run["id"]: run["result"]["output"] for run in runs if run["status"] == "completed"}
        comments = await self.rows(f"/api/issues/{issue['id']}/comments")
        own = [one for one in comments if (one["author_type"], one["type"]) == ("agent", "comment")]
        newest = next((one for one in reversed(own) if one.get("source_task_id") in outputs), None)
        is_posted = newest and len(outputs[newest["source_task_id"]]) <= 8000
        text = newest["content"] if is_posted else next(iter(outputs.values()), "")
        if issue["status_category"] in ("cancelled", "blocked") or not text:
            raise DelegationError("It is over.", "no_result")
        files = [{"kind": "url", "url": file["markdown_url"]} for file in (newest or {}).get("attachments", ())]
        return DelegationResult(text=text, artifacts=files)
    """
    assert others(verdicts(variation(body), RESULT, UNFINISHED, NOT_SUCCESS, "*.capabilities-are-true")) == {}


@pytest.mark.slow
def test_a_dispatch_may_block_until_the_work_ends(verdicts, variation):
    rows = verdicts(variation(BLOCKING), "executor.c*", "executor.[hlm]*", ONCE, NOT_SUCCESS, "executor.s*")
    assert others(rows) == {}
    assert "its dispatch blocks" in rows[UNFINISHED].left_out[0]


def test_a_blocking_dispatch_is_still_held_to_one_work_item(verdicts, variation):
    assert (
        verdicts(variation(BLOCKING + "async def find(self, operation_id): return None"), ONCE)[ONCE].status == "failed"
    )


def test_methods_under_other_names_are_not_taken_for_an_adapter_that_only_dispatches(command_line, variation):
    code, printed = command_line(
        "run", variation("get_result, status, collect = MulticaExecutor.collect, None, None"), "--claim", RESULT
    )
    assert code == 3 and "dispatch_only=True" in printed


def test_an_adapter_may_only_dispatch(verdicts, variation):
    rows = verdicts(variation("status = collect = None", options=", dispatch_only=True"), "executor.[chln]*", ONCE)
    assert {reason for reason, _ in others(rows).values()} == {"not_applicable"}
    assert (rows[ONCE].status, rows["executor.no-secret-leak"].status, rows[RESULT].status) == (
        "passed",
        "passed",
        "not_run",
    )


@pytest.mark.parametrize(
    ("body", "promise", "status"),
    [
        (AT_MOST_ONCE, True, "passed"),
        (AT_MOST_ONCE, False, "failed"),
        (AT_MOST_ONCE.replace("not note.exists()", "not (note.exists() and note.read_text())"), True, "failed"),
    ],
    ids=["kept", "not made", "broken"],
)
def test_at_most_once_may_refuse_for_good_and_never_creates_again(verdicts, variation, body, promise, status):
    options = f", env={{'STATE': '{{state_dir}}'}}, at_most_once={promise}"
    rows = verdicts(
        variation(body, "from pathlib import Path", options), "*.lost-response-adopted", "*.crash-then-retry"
    )
    assert {row.status for row in rows.values()} == {status}


@pytest.mark.parametrize(("cancel", "status"), [("Adapter.cancel", "passed"), ("lambda *given: 1 / 0", "failed")])
def test_the_hooks_are_held_to_their_meaning(verdicts, variation, cancel, status):
    subject = variation(HOOKS, options=f", cancel={cancel}, follow_up=Adapter.follow_up")
    rows = verdicts(subject, "executor.cancel-stops-work", "executor.follow-up-continues")
    assert [row.status for row in rows.values()] == [status, "passed"]


def test_a_backend_on_the_plain_port_is_told_which_stories_it_cannot_tell(verdicts):
    rows = verdicts(Path(__file__).parents[2] / "examples/own_backend/subject.py", RESULT, UNFINISHED, NOT_SUCCESS)
    assert others(rows) == {}
    assert rows[UNFINISHED].left_out == ["work that needs input (the backend has no `ask`)"]


def test_a_cancel_that_does_nothing_fails_where_the_backend_shows_no_state(verdicts, tmp_path):
    template = (Path(delegate_check.__file__).parent / "cli/templates/model.py").read_text()
    (tmp_path / "subject.py").write_text(template.replace("@executor(", "@executor(cancel=lambda *given: None, "))
    [row] = verdicts(tmp_path / "subject.py", "executor.cancel-stops-work").values()
    assert row.status == "failed"
