import difflib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from delegate_check.engine.gate.settings import Settings, load_settings
from delegate_check.scenarios.documents import BadInput

CLEAN = '[project]\nname = "x"\n[tool.delegate-check]\nsubject = "sub/s.py:one"\nrequire = ["a.*"]\nseed = 3\n'
ONE = "executor.handle-binds-operation"


def load(content):
    Path("pyproject.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("tool.delegate-check", "Tool.Delegate_Check").replace("seed", "SEED"),
        CLEAN.replace('["a.*"]', '"a.*"').replace("/", "\\\\"),
    ],
)
def test_a_file_as_people_save_it(content):
    assert load(content) == load(CLEAN)
    assert load(CLEAN).model_dump(exclude_defaults=True) == {"subject": "sub/s.py:one", "require": ["a.*"], "seed": 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("require", "requires"), ":5: Unknown key `requires`.*Did you mean `require`"),
        (CLEAN.replace("3", '"3"'), ":6: `seed`.*integer"),
        (CLEAN.replace("= 3", "3"), ":6: This is not valid TOML"),
        (CLEAN + 'command = "x"', ":3: Give either"),
        (CLEAN.replace("check", "chek"), ": Unknown table.*Did you mean"),
        (CLEAN.encode("utf-16"), ":1: This is not UTF-8"),
        (CLEAN + "claims = " + "[" * 5000, ":1: The file nests deeper"),
        (CLEAN.replace("3", "0x" + "f" * 4000), ":6: `seed`.*far too large"),
        (CLEAN + 'pass-env = "KEY=hunter2"', ":7: `pass_env` takes the name of one variable[^2]*$"),
        (CLEAN + 'allow_connect = "postgres://me:hunter2@db:1"', ":7: `allow_connect` takes HOST:PORT.*not a URL"),
        (CLEAN + 'allow_connect = "db:70000"', ":7: `allow_connect` takes HOST:PORT"),
        (CLEAN + 'pass-env = "A"\npass_env = "B"', ":7: `pass_env` is given twice"),
        (CLEAN + f'out = "{"x" * 300}"', ":7: `out`.*too long"),
        (CLEAN.replace("3", "9" * 5000) + "\n\n", ":6: This number is far too large"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named_with_its_line(content, message):
    with pytest.raises(BadInput, match=f"pyproject.toml{message}"):
        load(content)


def test_settings_are_found_above_but_not_outside_the_repository(project, monkeypatch):
    load(CLEAN)
    (project / "deep").mkdir()
    monkeypatch.chdir(project / "deep")
    assert load("not even toml [").subject == "../sub/s.py:one"
    assert load_settings().out == "../evidence"
    Path(".git").mkdir()
    assert load_settings() == Settings()


def test_flags_override_settings(cli, adapter):
    adapter("sound.py")
    load(f'[tool.delegate-check]\nsubject="sound.py"\nseed=5\nout="o"\nrequire="*"\nclaims=["{ONE}", "*.unconf*"]')
    required = cli("run")
    assert required.code == 1 and "REQUIRED executor.unconfigured-is-closed" in required.output
    assert json.loads(Path("o/evidence.json").read_text())["seed"] == 5
    assert cli("run", "--claim", ONE, "--seed", "0", "--out", "p").code == 0
    assert json.loads(Path("p/evidence.json").read_text())["seed"] == 0
    assert cli("run", "sound.py:subject").code == 1
    assert cli("run", "--require", "no.such").code == 2
    other = cli("run", adapter("other.py"), "--claim", ONE, "--claim", "*.unconf*")
    assert other.code == 0 and "do not apply: claims, require" in other.output


def test_openings_add_up_are_listed_and_keep_to_their_subject(cli, adapter, monkeypatch):
    def listed():
        used = json.loads(Path("evidence/evidence.json").read_text())["subjects"][0]["confinement"]
        return [used[key] for key in ("pass_env", "allow_write", "allow_connect")]

    monkeypatch.setenv("ACME_MODE", "on")
    subject = adapter("logs.py", "    import os; os.environ['ACME_MODE']; open('app.log', 'a').close()")
    assert cli("run", subject, "--claim", ONE).code == 2
    load('[tool.delegate-check]\nsubject="logs.py"\npass-env="ACME_MODE"\nallow_write=["app.log"]')
    assert cli("run", "--claim", ONE, "--pass-env=ACME_MORE", "--allow-connect=[::1]:5432").code == 0
    assert listed() == [["ACME_MODE", "ACME_MORE"], ["app.log"], ["[::1]:5432"]]
    assert "do not apply: pass_env, allow_write" in cli("run", adapter("other.py"), "--claim", ONE).output
    assert listed() == [[], [], []]


@pytest.mark.parametrize("backend", ["multica", "sandbox", "model"])
def test_init_writes_a_subject_that_works(cli, backend):
    assert cli("init", "--backend", backend).code == 0
    outcome = cli("run", "--claim", "executor.collect-repeatable")
    assert outcome.rows()["executor.collect-repeatable"]["status"] == "passed"


@pytest.mark.parametrize(
    ("kind", "claim"),
    [("host", "host.collect-once"), ("host", "sync.keeps-source"), ("Subagents", "subagent.approval-inherited")],
)
def test_init_writes_the_other_kinds_of_subject(cli, kind, claim):
    assert cli("init", "--kind", kind).code == 0
    assert cli("run", "--claim", claim).rows()[claim]["status"] == "passed"


def test_init_refuses_a_backend_for_a_kind_that_has_none(cli):
    assert cli("init", "--kind", "host", "--backend", "sandbox").code == 2
    assert not Path("delegation_subject.py").exists()


def test_two_edited_lines_put_an_adapter_in(cli):
    Path("acme_bridge.py").write_text(
        "from delegate_check.references.multica import MulticaExecutor\n"
        "class Bridge(MulticaExecutor):\n"
        "    def __init__(self, url, token, workspace):\n"
        "        super().__init__(base_url=url, token=token, workspace_id=workspace, agent_id='nobody')\n"
    )
    cli("init")
    file = Path("delegation_subject.py")
    before = file.read_text().splitlines()
    after = ["from acme_bridge import Bridge as Adapter" if "# 1." in line else line for line in before]
    after[-1] = "    return Adapter(fake.url, fake.token, fake.workspace_id)"
    file.write_text("\n".join(after))
    assert sum(line.startswith("+") for line in difflib.ndiff(before, after)) == 2
    assert cli("run", "--claim", ONE).rows()[ONE]["status"] == "failed"


def test_init_overwrites_nothing(cli):
    theirs = b'\xef\xbb\xbf# Ours\r\n[project]\r\nname = "x"'
    Path("pyproject.toml").write_bytes(theirs)
    Path("delegation_subject.py").write_text("mine")
    assert cli("init").code == 0
    once = Path("pyproject.toml").read_bytes()
    assert once.startswith(theirs) and once.count(b"\n") == once.count(b"\r\n")
    assert load_settings().subject == "delegation_subject.py"
    assert "Nothing was written" in cli("init").output
    assert (Path("pyproject.toml").read_bytes(), Path("delegation_subject.py").read_text()) == (once, "mine")


@pytest.mark.parametrize("content", ["tool = {ruff = {}}\n", "[tool.delegate-check]\nseed = 1\n"])
def test_init_does_not_break_a_file_that_it_cannot_append_to(cli, content):
    load(content)
    assert "Add this to" in cli("init").output
    assert Path("pyproject.toml").read_text() == content


def test_help_imports_nothing_heavy():
    script = "import sys; from delegate_check.cli import invoke; invoke(['--help']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in modules and not {"pydantic", "jinja2", "rich", "asyncio", "ruamel.yaml"} & set(modules)
