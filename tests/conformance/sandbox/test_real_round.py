"""The frame around sandbox.real-round. The real CLIs themselves run in .ci/real-clis.sh."""

import asyncio
import json
import os
import sys

import pytest

from delegate_check.conformance.sandbox.real_cli import RealCli
from delegate_check.engine.verdicts.checking import Check
from delegate_check.engine.verdicts.claims import claims_for
from delegate_check.fakes.sandbox.files import MemoryFiles
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import Invocation
from delegate_check.scenarios.loading import load_subjects
from delegate_check.scenarios.stage import Options

CLAIM = "sandbox.real-round"
BUNDLED = """
import os, subprocess
from delegate_check import executor

class Adapter:
    async def dispatch(self, request):
        subprocess.run(f"{os.path.abspath('claude')} -p task", shell=True)

@executor(backend="sandbox", dispatch_only=True)
def subject(world):
    return Adapter()
"""


def rows(name="codex", **extras):
    [subject] = load_subjects(f"delegate_check.conformance.sandbox.subjects:{name}")
    return [row for row in Check(subject, claims_for(subject), Options(**extras)).run({CLAIM}) if row.id == CLAIM]


@pytest.fixture
def install_cli(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(code, name="codex"):
        (folder / name).write_text(f"#!{sys.executable}\nimport json, os, sys\n{code}\n")
        (folder / name).chmod(0o700)

    return install


def test_without_the_option_it_is_not_run_and_says_why():
    [loopback] = rows()
    assert (loopback.against, loopback.reason) == ("loopback", "needs")
    assert "--real-clis" in loopback.command
    assert "npm install --global @openai/codex" in loopback.message


def test_without_the_cli_it_says_what_to_install(install_cli):
    row = rows(real_clis=True)[0]
    assert (row.reason, row.message) == ("needs", "It needs `codex` on PATH: npm install --global @openai/codex.")


def test_a_cli_that_refuses_its_arguments_fails_the_claim(install_cli):
    install_cli("sys.exit('error: unexpected argument')")
    row = rows(real_clis=True)[0]
    assert (row.status, row.message) == ("failed", "The real codex exited 1: 'error: unexpected argument'.")


def run_real(tmp_path, *arguments, name="codex", terminal=False):
    output, files = bytearray(), MemoryFiles()
    files.write("/role.txt", b"Be brief.")
    files.make_directories("/.git")
    pieces = iter([b"the ", b"prompt", b""])

    async def read_stdin(size):
        return next(pieces)

    cli = RealCli(name, tmp_path / "scratch", "http://127.0.0.1:1/v1", "key")
    streams = (read_stdin, output.extend, output.extend)
    invocation = Invocation([name, *arguments], {"OWN": "x"}, "/", files, *streams, stdin_is_terminal=terminal)
    asyncio.run(cli(invocation))
    return cli, json.loads(output), files


def test_the_cli_gets_scratch_paths_and_none_of_our_variables(install_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the user's")
    install_cli("open(sys.argv[3], 'w').write(input()); print(json.dumps([sys.argv[1:], dict(os.environ)]))")
    cli, (arguments, variables), files = run_real(tmp_path, "-C/work-dir", "-o", "answer", "--", "-C/text")
    assert arguments == [f"-C={cli.workspace}", "-o", str(cli.scratch / "last-message"), "--", "-C/text"]
    assert variables["HOME"] == str(cli.home) != os.environ.get("HOME")
    assert not {"OPENAI_API_KEY", "OWN"} & variables.keys()
    assert files.read("/answer") == b"the prompt"


@pytest.mark.parametrize("arguments", [["-c", "model_provider=other"], ["--profile=work"], ["--ignore-user-config"]])
def test_an_option_that_could_reach_another_model_is_not_run(install_cli, tmp_path, arguments):
    with pytest.raises(NotModelled, match="off the scripted model"):
        run_real(tmp_path, "exec", *arguments)


def test_claude_gets_a_copy_of_its_prompt_file_and_our_key(install_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the user's")
    install_cli("print(json.dumps([open(sys.argv[3]).read(), dict(os.environ)]))", "claude")
    _, (role, variables), _ = run_real(tmp_path, "-p", "--system-prompt-file", "role.txt", name="claude")
    assert role == "Be brief."
    assert (variables["ANTHROPIC_BASE_URL"], variables["ANTHROPIC_API_KEY"]) == ("http://127.0.0.1:1", "key")


def test_claude_is_not_run_with_settings_of_the_adapter(install_cli, tmp_path):
    with pytest.raises(NotModelled, match="off the scripted model"):
        run_real(tmp_path, "-p", "--settings={}", name="claude")


def test_a_refusal_to_run_as_root_is_not_the_fault_of_the_adapter(install_cli):
    install_cli("sys.exit('--dangerously-skip-permissions cannot be used with root/sudo privileges')", "claude")
    row = rows("claude", real_clis=True)[0]
    assert (row.reason, row.message[:31]) == ("needs", "It needs a user other than root")


def test_a_real_claude_that_a_shell_names_by_its_path_does_not_start(command_line, tmp_path):
    (tmp_path / "claude").write_text("#!/bin/sh\n")
    (tmp_path / "claude").chmod(0o755)
    (tmp_path / "bundled.py").write_text(BUNDLED)
    code, printed = command_line("run", "bundled.py", "--claim", CLAIM, "--real-clis")
    assert code == 3 and "start the real claude" in printed


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        (["-s", "workspace-write"], ["-s", "danger-full-access"]),
        (["--sandbox=workspace-write"], ["--sandbox=danger-full-access"]),
        (["-c", 'sandbox_mode="workspace-write"'], ["-c", 'sandbox_mode="danger-full-access"']),
        (["-s", "read-only", "workspace-write"], ["-s", "read-only", "workspace-write"]),
        (["x"], ["x"]),
    ],
)
def test_codex_does_without_its_own_sandbox_only_where_it_may_write(install_cli, tmp_path, given, passed):
    install_cli("print(json.dumps(sys.argv[2:]))")
    assert run_real(tmp_path, "exec", *given)[1] == passed


@pytest.mark.parametrize("terminal", [True, False])
def test_the_cli_gets_a_terminal_and_a_repository_as_from_the_adapter(install_cli, tmp_path, terminal):
    install_cli("print(json.dumps([os.isatty(0), os.path.isfile('.git/HEAD')]))")
    assert run_real(tmp_path, "exec", terminal=terminal)[1] == [terminal, True]
