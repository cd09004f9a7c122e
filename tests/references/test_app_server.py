"""The reference caller of `codex app-server`, on the fake as a plain command and, with `REAL_CLIS`, on the real one."""

import asyncio
import os
from contextlib import ExitStack, asynccontextmanager
from random import Random

import pytest

from delegate_check import open_fake
from delegate_check.fakes.mounts.mount import UsersClock
from delegate_check.fakes.mounts.path import PathMount
from delegate_check.fakes.mounts.port import PortMount
from delegate_check.fakes.sandbox.codex import Codex
from delegate_check.fakes.sandbox.replies import BrokenStream, HttpError, Response, ShellCall, SubAgent
from delegate_check.fakes.sandbox.threads import Threads
from delegate_check.references import app_server
from delegate_check.references.app_server import CodexError, ask_codex
from tests.fakes.sandbox.app_server.cases import ANSWER, ELICITS, RISKY, SECOND
from tests.fakes.sandbox.app_server.real_codex import PlayedModel, RealCodex


@pytest.fixture(params=["fake", "real"] if os.environ.get("REAL_CLIS") else ["fake"])
def codex(request, tmp_path):
    """Given the model's replies, the arguments with which `ask_codex` finds that codex."""

    @asynccontextmanager
    async def installed(*replies):
        with ExitStack() as stack:
            if request.param == "real":
                real = RealCodex(tmp_path, stack.enter_context(PortMount("model", PlayedModel(replies, True))), True)
                variables = [f"{name}={value}" for name, value in real.variables().items()]
                yield {"cwd": real.workspace, "command": ["env", "-i", *variables, *app_server.COMMAND]}
                return
            left, defects = list(replies), []

            def until_the_ending(_):
                while left:
                    yield (reply := left.pop(0))
                    if isinstance(reply, Response) and not reply.tool:
                        return

            mount = PathMount({"codex": Codex(Threads(until_the_ending), UsersClock(), Random(0))}, defects.append)
            yield {"cwd": tmp_path, "command": [str(mount.directory / "codex"), *app_server.COMMAND[1:]]}
            request.addfinalizer(mount.close)
            assert defects == []

    return installed


def test_a_conversation_with_approvals_a_sub_agent_and_a_retry(codex):
    asked, session = [], {}
    replies = (
        RISKY,
        ELICITS,
        ANSWER,
        SubAgent("The child's."),
        Response(tool=ShellCall("true")),
        BrokenStream(),
        SECOND,
    )

    def approve(tool, arguments):
        asked.append((tool, arguments["command"]))
        return True

    async def converse():
        async with codex(*replies) as place:
            first = await ask_codex("The task.", session=session, approve=approve, **place)
            thread = dict(session)
            return first, await ask_codex("A follow-up.", session=session, **place), thread

    assert asyncio.run(converse()) == (ANSWER.texts[0], SECOND.texts[0], session)
    assert asked == [("commandExecution", "/bin/bash -lc 'printf done'"), ("tools/run", "deploy")]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (HttpError(400, "No credit."), "failed: .*No credit"),
        (Response(("Half",), token_limit=True), "max_output_tokens"),
    ],
)
def test_a_failed_turn_raises_with_its_reason(reply, reason, codex):
    async def ask():
        async with codex(reply) as place:
            await ask_codex("The task.", **place)

    with pytest.raises(CodexError, match=reason):
        asyncio.run(ask())


def test_a_silent_turn_outlasts_its_probes_until_the_call_is_cancelled(codex, monkeypatch):
    monkeypatch.setattr(app_server, "PROBE_SECONDS", 0.05)
    request, probes = app_server.Connection.request, []

    async def ask():
        call = asyncio.current_task()

        async def cancel_after_three_probes(connection, method, **params):
            result = await request(connection, method, **params)
            probes.extend([connection._process] * (method == "thread/turns/list"))
            if len(probes) == 3:
                call.cancel()
            return result

        monkeypatch.setattr(app_server.Connection, "request", cancel_after_three_probes)
        async with codex() as place:
            with pytest.raises(asyncio.CancelledError):
                await ask_codex("The task.", **place)

    asyncio.run(ask())
    assert len(probes) == 3
    assert probes[0].returncode is not None


def test_an_ending_that_overtakes_the_reply_to_turn_start_is_not_missed():
    with open_fake("cli") as fake:
        fake.codex.turn_start_delay_seconds, fake.threads.autopilot = 60, lambda _: [ANSWER]
        call = ask_codex("The task.", cwd=fake.workdir, command=[f"{fake.directory}/codex", "app-server"])
        assert asyncio.run(asyncio.wait_for(call, 30)) == ANSWER.texts[0]
