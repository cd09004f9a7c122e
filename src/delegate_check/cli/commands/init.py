import json
import os
from contextlib import suppress
from pathlib import Path

import click

_SUBJECT_STEM = "delegation_subject"
_TEMPLATES = Path(__file__).parent.parent / "templates"
_TYPES = _TEMPLATES.parents[1] / "node" / "index.d.ts"
_SETTINGS = """\
[tool.delegate-check]
subject = "{}"
# To tolerate today's failures, enable the next line and run `delegate-check run --write-baseline`.
# baseline = "delegate-check-baseline.yaml"
"""


def _template(name: str, suffix: str, folder: Path, backend: str) -> bytes:
    """One that serves several backends is written for A2A."""
    own = folder / f"{name}_{backend}{suffix}"
    return (
        own.read_bytes()
        if own.is_file()
        else (folder / f"{name}{suffix}").read_bytes().replace(b"a2a", backend.encode())
    )


def _python_files(kind: str, backend: str) -> dict[Path, bytes]:
    if (kind, backend) == ("executor", "cli"):
        raise click.UsageError("We have no adapter to start from for the cli backend. Use --kind one-call.")
    name = backend if kind == "executor" else kind.replace("-", "_")
    return {Path(f"{_SUBJECT_STEM}.py"): _template(name, ".py", _TEMPLATES, backend)}


def _typescript_files(kind: str, backend: str) -> dict[Path, bytes]:
    """The subject comes first, and then the types."""
    if kind == "host":
        raise click.UsageError("A host can be checked only in Python.")
    template = _template(kind.replace("-", "_"), ".ts", _TEMPLATES / "typescript", backend)
    suffix = ".ts"
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        if json.loads(Path("package.json").read_bytes()).get("type") == "commonjs":
            suffix = ".mts"  # There, Node refuses `import` in a .ts file.
    return {Path(_SUBJECT_STEM + suffix): template, Path("delegate-check.d.ts"): _TYPES.read_bytes()}


@click.command("init")
@click.option(
    "--language",
    type=click.Choice(["python", "typescript"], case_sensitive=False),
    default="python",
    help="The subject's language (python).",
)
@click.option(
    "--kind",
    type=click.Choice(["one-call", "executor", "host", "subagents"], case_sensitive=False),
    help="What to check: a function, an adapter, the service around it, or a sub-agent runtime "
    "(executor; in TypeScript or on cli, one-call).",
)
@click.option(
    "--backend",
    type=click.Choice(["cli", "multica", "a2a", "sandbox", "model"], case_sensitive=False),
    help="What your code delegates to (multica; for one call, cli).",
)
def command(language: str, kind: str | None, backend: str | None) -> int:
    """Write a subject file and settings in this folder. Nothing is overwritten."""
    from delegate_check.engine.gate.files import write_files
    from delegate_check.engine.gate.settings import SETTINGS_FILE, TABLE, parse_toml, read_settings
    from delegate_check.reports.terminal import Terminal
    from delegate_check.scenarios.documents import BadInput, read_bytes

    kind = kind or ("executor" if language == "python" and backend != "cli" else "one-call")
    if backend and kind not in ("executor", "one-call"):
        raise click.UsageError(f"--backend is for one call or an executor, and does not go with --kind {kind}.")
    backend = backend or ("cli" if kind == "one-call" else "multica")
    wanted = (_python_files if language == "python" else _typescript_files)(kind, backend)
    subject_file = next(iter(wanted))
    project, terminal = Path(SETTINGS_FILE), Terminal()
    content = read_bytes(project) if project.exists() else b""
    text, _ = parse_toml(content, project)
    settings = read_settings(project) if content else None
    if settings and (settings.subject or settings.command):
        terminal.line(
            f"{project} already names a subject: {settings.subject or settings.command}. Nothing was written."
        )
        return 0
    # The file is appended to, so that its comments and layout stay as they are.
    gap = "" if not text.strip() else "\n" if text.endswith("\n") else "\n\n"
    addition = f"{gap}{_SETTINGS.format(subject_file)}".replace("\n", "\r\n" if "\r\n" in text else "\n").encode()
    can_append = settings is None
    try:
        parse_toml(content + addition, project)
    except BadInput:
        can_append = False  # As when `tool` is an inline table.
    files = {file: data for file, data in wanted.items() if not os.path.lexists(file)}
    try:
        write_files(files | ({project.resolve(): content + addition} if can_append else {}))
    except OSError as error:
        raise BadInput(f"Cannot write {Path(error.filename).name}: {error.strerror}. Nothing was changed.") from None
    for file in wanted:
        hint = " Put your own code in at the numbered marks." if file == subject_file else ""
        terminal.line(f"Wrote {file}.{hint}" if file in files else f"Kept {file}, which was already there.")
    if can_append:
        terminal.line(f"Added [tool.{TABLE}] to {project}.")
    else:
        terminal.line(f'Add this to [tool.{TABLE}] in {project}: subject = "{subject_file}"')
    terminal.line("Then: ", ("delegate-check run", "bold"))
    return 0
