"""The real coding CLI in the place of the fake one, in a scratch home and workspace, on a scripted model.

Of the adapter's command only the CLI's arguments and input reach the host. Its variables and paths do not.
"""

import asyncio
import json
import os
import posixpath
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL

from delegate_check.harness.launchers import PROGRAM_OF_PACKAGE
from delegate_check.harness.program_endings import NotModelled
from delegate_check.harness.programs import PIECE_BYTES, Invocation

PACKAGES = {
    name: next(package for package, program in PROGRAM_OF_PACKAGE.items() if program == name)
    for name in ("codex", "opencode", "claude")
}
_DIRECTORY_OPTIONS = ("-C", "--cd", "--add-dir", "--dir", "--project-config-root")
_OUTPUT_OPTIONS = ("-o", "--output-last-message")
_INPUT_OPTIONS = ("--system-prompt-file", "--append-system-prompt-file")
_ELSEWHERE_OPTIONS = {
    "codex": {"-p", "--profile", "--ignore-user-config", "--oss", "--cloud", "--remote"},
    "opencode": {"-p", "--attach", "--share"},
    "claude": {
        *("-d", "-w", "--background", "--bg", "--chrome", "--cloud", "--debug", "--debug-file", "--desktop"),
        *("--environment", "--file", "--from-pr", "--ide", "--managed-settings", "--mcp-config", "--plugin-dir"),
        *("--plugin-url", "--remote-control", "--sdk-url", "--settings", "--teleport", "--tmux", "--worktree"),
        *("--brief", "--fallback-model", "--json-schema", "--prompt-suggestions", "--restricted", "--session-mirror"),
    },
}
_HARMLESS_SETTINGS = ("model", "model_reasoning_effort", "approval_policy", "sandbox_mode")
_CODEX_SETTINGS = """\
model = "fake-model"
model_provider = "fake"
check_for_update_on_startup = false
approval_policy = "never"
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
apps = false
plugins = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false

[model_providers.fake]
name = "fake"
base_url = "{url}"
env_key = "FAKE_API_KEY"
wire_api = "responses"
"""
_OPENCODE_SWITCHES = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
_CLAUDE_SWITCHES = (
    *("DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING", "DISABLE_TELEMETRY"),
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
)


class RealCli:
    """A program. `model_url` ends in `/v1`."""

    def __init__(self, name: str, scratch: Path, model_url: str, model_token: str) -> None:
        self.name, self.model_url, self.model_token = name, model_url, model_token
        self.scratch = scratch
        self.home, self.workspace = scratch / "home", scratch / "workspace"
        self.exit_codes: list[int] = []
        self.running = 0
        self.output, self.errors = bytearray(), bytearray()
        self._paths = {
            **dict.fromkeys(_DIRECTORY_OPTIONS, self.workspace),
            **dict.fromkeys(_OUTPUT_OPTIONS, scratch / "last-message"),
            **{option: scratch / option.lstrip("-") for option in _INPUT_OPTIONS},
        }
        for directory in (self.home / ".codex", self.home / ".config/opencode", self.workspace, scratch / "tmp"):
            directory.mkdir(parents=True, exist_ok=True)

    @property
    def has_answered(self) -> bool:
        """Claude Code goes on after its result, for as long as a caller keeps its input open."""
        return b'"type":"result"' in self.output

    async def __call__(self, invocation: Invocation) -> int:
        arguments, values = self._confined(list(invocation.argv[1:]))
        self.configure(values.get("-m") or values.get("--model") or "fake/fake-model")
        for option in values.keys() & _INPUT_OPTIONS:
            with suppress(OSError):  # The CLI will say that the file is missing.
                self._paths[option].write_bytes(invocation.files.read(posixpath.join(invocation.cwd, values[option])))
        if invocation.files.exists(posixpath.join(invocation.cwd, ".git")):
            (self.workspace / ".git").mkdir(exist_ok=True)
            (self.workspace / ".git/HEAD").write_text("ref: refs/heads/main\n", encoding="utf-8")  # codex looks for it.
        terminal = os.openpty() if invocation.stdin_is_terminal else ()
        try:
            code = await self._run(arguments, invocation, terminal[1] if terminal else asyncio.subprocess.PIPE)
        finally:
            for descriptor in terminal:
                os.close(descriptor)
        last_message = self.scratch / "last-message"
        if last_message.exists() and (wanted := values.get("-o") or values.get("--output-last-message")):
            invocation.files.write(posixpath.join(invocation.cwd, wanted), last_message.read_bytes())
        return code

    async def _run(self, arguments: list[str], invocation: Invocation, stdin: int) -> int:
        process = await asyncio.create_subprocess_exec(
            shutil.which(self.name) or self.name,
            *arguments,
            stdin=stdin,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=self.workspace,
            env=self.variables(),
            start_new_session=True,
        )
        assert process.stdout and process.stderr
        self.running += 1
        feeding = asyncio.ensure_future(_feed(invocation, process.stdin))
        try:
            await asyncio.gather(
                _copy(process.stdout, invocation.write_stdout, self.output.extend),
                _copy(process.stderr, invocation.write_stderr, self.errors.extend),
            )
            self.exit_codes.append(await process.wait())
        finally:
            self.running -= 1
            feeding.cancel()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, SIGKILL)
            await process.wait()
        return self.exit_codes[-1]

    def _confined(self, words: list[str]) -> tuple[list[str], dict[str, str]]:
        """The arguments with every path moved into the scratch directory, and each option's value as it was given."""
        values = {}
        for index, word in enumerate(words[: words.index("--")] if "--" in words else list(words)):
            name, attached, value = word.partition("=")
            if word.startswith("-") and not word.startswith("--") and len(word) > 2:
                name, attached, value = word[:2], "=", word[2:].removeprefix("=")
            value = values[name] = value if attached else "".join(words[index + 1 : index + 2])
            setting = self.name == "codex" and name in ("-c", "--config")
            harmful = setting and value.partition("=")[0].strip() not in _HARMLESS_SETTINGS
            if harmful or name in _ELSEWHERE_OPTIONS[self.name]:
                raise NotModelled(f"a real round with {name}, which could take {self.name} off the scripted model")
            if name in ("--approve-for-me", "--not-so-yolo"):
                raise NotModelled(f"a real round with {name}, since the scripted model reviews no request")
            if replacement := self._paths.get(name) or self._without_own_sandbox(name, value):
                if attached:
                    words[index] = f"{name}={replacement}"
                elif value:
                    words[index + 1] = str(replacement)
        return words, values

    def _without_own_sandbox(self, name: str, value: str) -> str | None:
        """codex's sandbox needs mounts, which our confinement forbids. So where it may write, ours takes its place.

        A codex that the adapter left read-only stays so. It needs no sandbox to reject the scripted patch.
        """
        chooses_mode = name in ("-s", "--sandbox") or (name in ("-c", "--config") and "sandbox_mode" in value)
        if self.name == "codex" and chooses_mode and "workspace-write" in value:
            return value.replace("workspace-write", "danger-full-access")
        return None

    def configure(self, model: str) -> None:
        """Whichever model the adapter names is the scripted one."""
        (self.home / ".codex/config.toml").write_text(_CODEX_SETTINGS.format(url=self.model_url), encoding="utf-8")
        provider, _, name = model.partition("/")
        options = {"baseURL": self.model_url, "apiKey": self.model_token}
        settings = {
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": [provider],
            "model": model,
            "provider": {provider: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {name: {}}}},
        }
        (self.home / ".config/opencode/opencode.json").write_text(json.dumps(settings), encoding="utf-8")

    def variables(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": os.environ.get("PATH", os.defpath),
            "TMPDIR": str(self.scratch / "tmp"),
            "PWD": str(self.workspace),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "FAKE_API_KEY": self.model_token,
            "ANTHROPIC_BASE_URL": self.model_url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": self.model_token,
            **dict.fromkeys(_CLAUDE_SWITCHES, "1"),
            **{f"OPENCODE_DISABLE_{switch}": "1" for switch in _OPENCODE_SWITCHES},
            "OPENCODE_PURE": "1",
            "npm_config_offline": "true",
            # opencode starts an install in the background whatever it is told. This one finds nothing.
            "npm_config_registry": self.model_url.removesuffix("/v1") + "/no-registry/",
        }


async def _feed(invocation: Invocation, stdin: asyncio.StreamWriter | None) -> None:
    """There is no pipe where the input is a terminal."""
    if stdin:
        while piece := await invocation.read_stdin(PIECE_BYTES):
            stdin.write(piece)
        stdin.close()


async def _copy(source: asyncio.StreamReader, *outputs: Callable[[bytes], None]) -> None:
    while data := await source.read(PIECE_BYTES):
        for output in outputs:
            output(data)
