"""Claude Code's settings, from its files and its options: the model, rules about tools, and hooks."""

import json
import posixpath
from dataclasses import dataclass, field
from typing import Any

from delegate_check.fakes.sandbox.claude_arguments import BYPASS, ClaudeArguments, refusal
from delegate_check.fakes.sandbox.claude_output import Json
from delegate_check.harness.programs import Invocation

_UNTRUSTED = (
    "Ignoring {count} permissions.allow {entries} from .claude/settings.json: this workspace has not been trusted. "
    'Run Claude Code interactively here once and accept the trust dialog, or set projects["{cwd}"]'
    ".hasTrustDialogAccepted: true in {state_file}.\n"
)


@dataclass
class Settings:
    allow: list[str]
    deny: list[str]
    ask: list[str] = field(default_factory=list)
    mode: str = "default"
    model: str = "opus"
    hooks: list[Json] = field(default_factory=list)
    """The `hooks` object of each source."""

    def add(self, source: Json) -> None:
        permissions = part(source, "permissions", {})
        for name, rules in (("allow", self.allow), ("deny", self.deny), ("ask", self.ask)):
            rules += [rule for rule in part(permissions, name, []) if isinstance(rule, str)]
        self.mode = part(permissions, "defaultMode", self.mode)
        self.model = part(source, "model", self.model)
        self.hooks.append(part(source, "hooks", {}))


def part(value: object, key: str, default: Any) -> Any:
    """`value[key]`, if it is there and has the type of `default`."""
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, type(default)) else default


def config_directory(invocation: Invocation) -> str:
    return invocation.env.get("CLAUDE_CONFIG_DIR") or posixpath.join(invocation.env.get("HOME", "/"), ".claude")


def read_settings(arguments: ClaudeArguments, invocation: Invocation) -> Settings:
    options = arguments.options
    settings = Settings(arguments.listed("--allowedTools"), arguments.listed("--disallowedTools"))
    sources = [*_from_files(arguments, invocation), _from_option(options.get("--settings") or "{}", invocation)]
    sources.append(parse_object(options.get("--managed-settings", "")) or {})
    for source in sources:
        settings.add(source)
    if {"--bare", "--safe-mode"} & options.keys() or any(source.get("disableAllHooks") for source in sources):
        settings.hooks = []
    mode = "bypassPermissions" if BYPASS in options else options.get("--permission-mode", settings.mode)
    settings.mode = mode.replace("manual", "default")
    settings.model = options.get("--model") or invocation.env.get("ANTHROPIC_MODEL") or settings.model
    return settings


def _from_files(arguments: ClaudeArguments, invocation: Invocation) -> list[Json]:
    root = arguments.options.get("--project-config-root", invocation.cwd)
    paths = {
        "user": f"{config_directory(invocation)}/settings.json",
        "project": f"{root}/.claude/settings.json",
        "local": f"{root}/.claude/settings.local.json",
    }
    wanted = arguments.listed("--setting-sources") if "--setting-sources" in arguments.options else paths
    sources = {name: read_object(invocation, path) for name, path in paths.items() if name in wanted}
    permissions = part(sources.get("project"), "permissions", {})
    if allowed := part(permissions, "allow", []):
        state_file = f"{invocation.env.get('CLAUDE_CONFIG_DIR') or invocation.env.get('HOME')}/.claude.json"
        project = part(part(read_object(invocation, state_file), "projects", {}), root, {})
        if not project.get("hasTrustDialogAccepted"):
            del permissions["allow"]
            entries = "entry" if len(allowed) == 1 else "entries"
            warning = _UNTRUSTED.format(count=len(allowed), entries=entries, cwd=root, state_file=state_file)
            invocation.write_stderr(warning.encode(errors="replace"))
    return list(sources.values())


def _from_option(value: str, invocation: Invocation) -> Json:
    if value.strip().startswith("{") and value.strip().endswith("}"):
        if (source := parse_object(value)) is None:
            raise refusal("Error: Invalid JSON provided to --settings")
        return source
    path = posixpath.normpath(posixpath.join(invocation.cwd, value))
    if not invocation.files.exists(path):
        raise refusal(f"Error: Settings file not found: {path}")
    return read_object(invocation, path)


def read_object(invocation: Invocation, path: str) -> Json:
    """A settings file that is missing or malformed is passed over in silence."""
    try:
        return parse_object(invocation.files.read(path)) or {}
    except OSError:
        return {}


def parse_object(text: str | bytes) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
