import json
import shlex
from pathlib import Path

import pytest

from delegate_check.engine.common.program import Program

pytestmark = pytest.mark.usefixtures("scripts")
CAREFUL = r"""
output=$(codex exec --json --skip-git-repo-check -- "$1" < /dev/null) || exit 1
printf '%s\n' "$output" | grep -q '"turn.completed"' || exit 1
printf '%s\n' "$output" | grep agent_message | tail -n 1
"""
ANY_EXIT = 'echo "$KEY" >&2; codex exec --json --skip-git-repo-check - | grep agent_message | tail -n 1\n'
CLAIM = "executor.remote-failure-is-not-success"


@pytest.fixture
def scripts(command_line):
    Path("careful.sh").write_text(CAREFUL)
    Path("any_exit.sh").write_text(ANY_EXIT)


def rows():
    claims = json.loads(Path("evidence/evidence.json").read_bytes())["claims"]
    return {row["id"]: row for row in claims if row["reason"] != "deselected"}


@pytest.mark.slow
def test_a_script_that_takes_any_exit_for_a_success_fails_and_replays(command_line):
    secret = "sk-a-value-to-keep"
    arguments = "--program", "sh any_exit.sh", "--backend", "cli", "--env", f"KEY={secret}", "--claim", CLAIM
    code, output = command_line("run", *arguments)
    assert (code, rows()[CLAIM]["status"]) == (1, "failed")
    assert not [file for file in Path("evidence").rglob("*.*") if secret.encode() in file.read_bytes()]
    code, replayed = command_line("replay", f"evidence/replays/{CLAIM}.loopback.yaml", "--logs")
    assert (code, secret in output + replayed) == (1, False)
    assert shlex.split(rows()[CLAIM]["command"])[2:6] == list(arguments[:4])
    assert command_line(*shlex.split(rows()[CLAIM]["command"])[1:])[0] == 1


@pytest.mark.slow
def test_a_careful_script_passes_from_the_settings(command_line):
    Path("pyproject.toml").write_text('[tool.delegate-check]\nprogram = "sh careful.sh {task}"\nbackend = "cli"\n')
    claims = "one_call.cancel-stops-work", "one_call.notices-the-end", "sandbox.prompt-is-data", "*task-arrives*"
    code, output = command_line("run", *(f"--claim={claim}" for claim in claims))
    assert (code, [row["status"] for row in rows().values()]) == (0, ["passed"] * 4), output
    assert "too long for an argument" in rows()["executor.task-arrives-intact"]["left_out"][0]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--program", "sh careful.sh"], "needs its backend"),
        (["--program", "sh -c 'tool {task}'", "--backend", "cli"], "must be a whole argument"),
        (["--program", "'open", "--backend", "cli"], "No closing quotation"),
        (["--program", "tool {a2a.url}", "--backend", "cli"], "{a2a.url}, which is not a setting"),
        (["--program", "no-such-tool", "--backend", "cli"], "no program `no-such-tool` on PATH"),
        (["--program", "careful.sh", "--backend", "cli"], "put its interpreter before it"),
        (["--program", "true", "--backend", "cli", "--env", "NAME"], "NAME=TEXT"),
        (["subject.py", "--backend", "cli"], "go with --program"),
    ],
)
def test_a_mistake_is_one_clear_message(command_line, arguments, problem):
    code, output = command_line("run", *arguments)
    assert (code, problem in " ".join(output.split())) == (2, True), output


def test_a_program_survives_both_of_its_spellings():
    program = Program.parse("tool --backend x -- 'two words' --ask={task}", "a2a", ["URL={a2a.url}", "A=b c"], 90)
    assert Program.of(program.as_command()) == Program.of([*program.as_arguments(), "--repeat"]) == program


@pytest.mark.slow
def test_a_program_may_print_its_answer_in_json(command_line):
    claim = "executor.collect-returns-result"
    code, output = command_line("run", "--program", "sh careful.sh {task}", "--backend", "cli", "--claim", claim)
    assert (code, rows()[claim]["status"]) == (0, "passed"), output
