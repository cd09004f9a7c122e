"""Each page of the docs is a shell session, played in a folder that holds the README's files and `examples`.

- A block whose first line is `# NAME` is a file, which is written there.
- Each line of an `sh` block is run. It exits 0, unless its comment says `exits N`.
- A `text` block after it quotes the last output, with `...` for what is left out.
- After `<!-- not run -->`, a block needs an install, so it is only held against the real options, extras and targets.
"""

import contextlib
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import click
import pytest
from ruamel.yaml import YAML

from delegate_check.cli import application

ROOT = Path(__file__).parents[1]
GENERATED = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

# To be quick, a run that names no claim gets its page's, and a search is short.
CLAIMS = {
    "README.md": ["multica.retry-after-close"],
    "one-call.md": ["executor.collect-refuses-unfinished"],
    "coding-agents.md": ["cli.refusal-is-obeyed"],
    "any-language.md": ["executor.collect-refuses-unfinished"],
    "failures.md": ["multica.retry-after-close"],
    "gate.md": ["multica.retry-after-close", "multica.workspace-*"],
    "multica.md": ["executor.same-text-two-operations"],
    "host.md": ["host.state-is-separate"],
    "subagents.md": ["subagent.depth-bounded"],
}
ANY_EXECUTORS_CLAIM = "executor.same-text-two-operations"
EXPLORED_RUNS = 50


class Block(NamedTuple):
    is_not_run: str
    language: str
    text: str

    @property
    def file(self):
        named = re.match(r"(?:#|//) ([\w/-]+\.(?:py|yaml|toml|ts))\n", self.text)
        return named and named[1]


def blocks(page):
    found = re.findall(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [Block(*parts) for parts in found]


def parse(line):
    """Raises unless the line fits our command line, our extras or our Makefile."""
    words = shlex.split(line, comments=True)
    match words:
        case ["delegate-check", name, *arguments]:
            application.get_command(click.Context(application), name).make_context(name, arguments)
        case ["make", target]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["pip", "install", *_]:
            assert {extra for names in re.findall(r"\[(.*?)\]", line) for extra in names.split(",")} <= set(EXTRAS)
    for folder in re.findall(r"\bexamples/\w+(?:/\w+\.(?:py|txt))?", line):
        assert (ROOT / folder).exists()


class Session:
    def __init__(self, folder, claims, cleanup):
        self.folder, self.claims, self.cleanup, self.output = folder, claims, cleanup, None
        ambient = ("GITHUB_", "DELEGATE_CHECK_", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ambient)}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"
        (folder / "examples").symlink_to(ROOT / "examples")
        (folder / "node_modules").symlink_to(ROOT / "examples/typescript/node_modules")  # tsx, from .ci/drivers.sh

    def write(self, block):
        (self.folder / block.file).parent.mkdir(exist_ok=True)
        (self.folder / block.file).write_text(block.text)

    def run(self, line):
        words = shlex.split(line, comments=True)
        if words[:2] == ["delegate-check", "serve"]:
            self.serve(words)
            return
        script = line.partition(" #")[0]
        if words[:2] == ["delegate-check", "run"]:
            script += " --jobs 1" + "".join(f" --claim '{claim}'" for claim in self.claims if "--claim" not in words)
        elif words[:2] == ["delegate-check", "explore"]:
            script += f" --jobs 1 --runs {EXPLORED_RUNS}"
        done = subprocess.run(
            ["bash", "-c", script], cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=300
        )
        self.output = done.stdout + done.stderr
        expected = re.search(r"# exits (\d)", line)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{script}\n{self.output}"

    def serve(self, words):
        """It stays up for the rest of the page, where a served Multica stands in for the real one."""
        server = subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True)
        self.cleanup.enter_context(server)
        self.cleanup.callback(server.terminate)
        settings = json.loads(server.stdout.readline())
        assert settings["url"].startswith("http://127.0.0.1:")
        if words[2] == "multica":
            names = ("url", "token", "workspace_id")
            self.env |= {f"DELEGATE_CHECK_MULTICA_{name.upper()}": settings[name] for name in names}

    def expect(self, line):
        assert re.search(".*".join(map(re.escape, line.split(" ... "))), self.output), f"{line}\n{self.output}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_blocks_of_a_page_work(page, tmp_path):
    with contextlib.ExitStack() as cleanup:
        session = Session(tmp_path, CLAIMS.get(page.name, [ANY_EXECUTORS_CLAIM]), cleanup)
        for block in [*(block for block in blocks(README) if block.file), *blocks(page)]:
            lines = [line for line in block.text.splitlines() if line.strip()]
            if block.file:
                session.write(block)
            elif block.language == "sh":
                for line in lines:
                    parse(line)
                    if not block.is_not_run and page.name != "benchmarks.md":
                        session.run(line)
            elif block.language == "text":
                for line in lines if session.output else ():
                    session.expect(line)
            else:
                # The CI files and the baseline are used in tests/reports, and the model's dialect in its own tests.
                assert block.language == "yaml", f"Nothing runs this block. Name its file:\n{block.text}"
                assert isinstance(YAML(typ="safe").load(block.text), dict)


@pytest.mark.parametrize("name", GENERATED)
def test_the_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == GENERATED[name](), "Run `make docs`."


def test_every_argument_of_a_step_has_a_meaning():
    assert re.findall(r".*\|  \|$", GENERATED["reference/steps.md"](), re.M) == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve_and_every_page_is_linked():
    linked = {README}
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)
            if page == README or target.parent.name == "reference":
                linked.add(target)
    assert set(PAGES) <= linked
