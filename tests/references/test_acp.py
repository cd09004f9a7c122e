"""The reference ACP caller, on the fakes as plain commands and, with `REAL_CLIS`, on the real agents."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

import pytest

from delegate_check import open_fake
from delegate_check.fakes.sandbox.replies import AskCaller, BrokenStream, HttpError, Noise, Response, ShellCall
from delegate_check.references import acp
from delegate_check.references.acp import CLAUDE, CODEX, OPENCODE, Agent, AgentError, ask_agent
from tests.fakes.sandbox.acp_cases import ANSWER, RISKY
from tests.fakes.sandbox.acp_recorder import RealPlace

each_agent = pytest.mark.parametrize("agent", [OPENCODE, CODEX, CLAUDE], ids=lambda agent: agent.command[0])


@pytest.fixture
def fake(monkeypatch):
    with open_fake("cli") as fake:
        monkeypatch.setenv("PATH", fake.directory, prepend=os.pathsep)
        yield fake


def ask(fake, agent, *replies, **options):
    fake.threads.autopilot = lambda _: replies
    return asyncio.run(ask_agent(agent, "The task.", cwd=fake.workdir, **options))


@pytest.mark.skipif("REAL_CLIS" not in os.environ, reason="It needs the real agents on PATH, as in .ci/acp.sh.")
@each_agent
def test_a_round_with_the_real_agent(agent):
    session, asked = {}, []
    with RealPlace() as place:
        variables = [f"{name}={value}" for name, value in {**place.variables, **agent.env}.items()]
        real = replace(agent, command=["env", "-i", *variables, *agent.command])

        def turn(task, *replies):
            place.script(replies)
            options = {"session": session, "approve": lambda _, arguments: not asked.append(arguments["command"])}
            return asyncio.run(ask_agent(real, task, cwd=place.cwd, limit_seconds=120, **options))

        assert turn("/clear is broken, so make the file.", RISKY, ANSWER) == ANSWER.texts[0]
        assert asked == [RISKY.tool.command]
        assert Path(place.cwd, "made.txt").exists()
        with pytest.raises(AgentError, match="No credit"):
            turn("Go on.", HttpError(400, "No credit."))
        assert ANSWER.texts[0] in place.model.last_prompt.text


@each_agent
def test_the_answer_holds_no_history_and_no_narration(agent, fake):
    session = {}
    ask(fake, agent, ANSWER, session=session)
    narration = Response(("I will look.",), ShellCall("ls"))

    assert ask(fake, agent, Response(("Second.",)), session=session) == "Second."
    assert (
        ask(fake, agent, Noise("a stray line\n", True), AskCaller(), narration, ANSWER, session=session)
        == ANSWER.texts[0]
    )
    assert len(fake.threads.by_id) == 1


def test_what_codex_hides_in_its_text_is_found(fake, tmp_path):
    (tmp_path / "config.toml").write_text('model = "of-which-it-warns"')
    codex = replace(CODEX, env={"CODEX_HOME": str(tmp_path)})

    assert ask(fake, codex, BrokenStream(), ANSWER) == ANSWER.texts[0]
    with pytest.raises(AgentError, match=r"(?s)failed.*max_output_tokens"):
        ask(fake, codex, Response(("Half",), token_limit=True))


def test_a_turn_past_its_limit_is_cancelled(fake):
    async def give_up():
        call = asyncio.ensure_future(ask_agent(OPENCODE, "The task.", cwd=fake.workdir, limit_seconds=3600))
        while not fake.threads.turns:
            await asyncio.sleep(0.01)
        loop, now = asyncio.get_running_loop(), asyncio.get_running_loop().time
        loop.time = lambda: now() + 3600
        await call

    fake.threads.autopilot = None
    with pytest.raises(AgentError, match="did not finish in time"):
        asyncio.run(give_up())
    assert fake.threads.turns[0].state == "killed"


def test_a_death_is_noticed_although_a_grandchild_holds_the_pipes(tmp_path, monkeypatch):
    monkeypatch.setattr(acp, "_EXIT_CHECK_SECONDS", 0.05)
    monkeypatch.setattr(acp, "STOP_SECONDS", 0.3)
    agent = Agent(["sh", "-c", "exec 3<&0; sleep 600 <&3 & echo Out of memory. >&2"])

    with pytest.raises(AgentError, match=r"ended before its turn did\. Out of memory"):
        asyncio.run(ask_agent(agent, "The task.", cwd=tmp_path))
