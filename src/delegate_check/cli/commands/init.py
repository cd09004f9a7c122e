import os
from pathlib import Path

import click

_SUBJECT_FILE = Path("delegation_subject.py")
_TEMPLATES = Path(__file__).parent.parent / "templates"
_SETTINGS = f"""\
[tool.delegate-check]
subject = "{_SUBJECT_FILE}"
# To tolerate today's failures, enable the next line and run `delegate-check run --write-baseline`.
# baseline = "delegate-check-baseline.yaml"
"""


@click.command("init")
@click.option(
    "--kind",
    type=click.Choice(["executor", "host", "subagents"], case_sensitive=False),
    default="executor",
    help="What to check: an adapter, the service around it, or a sub-agent runtime (executor).",
)
@click.option(
    "--backend",
    type=click.Choice(["multica", "a2a", "sandbox", "model"], case_sensitive=False),
    help="What your adapter delegates to (multica).",
)
def command(kind: str, backend: str | None) -> int:
    """Write a subject file and settings in this folder. Nothing is overwritten."""
    from delegate_check.engine.gate.files import write_files
    from delegate_check.engine.gate.settings import SETTINGS_FILE, TABLE, parse_toml, read_settings
    from delegate_check.reports.terminal import Terminal
    from delegate_check.scenarios.documents import BadInput, read_bytes

    if backend and kind != "executor":
        raise click.UsageError(f"--backend is for an executor, and does not go with --kind {kind}.")
    template = _TEMPLATES / f"{(backend or 'multica') if kind == 'executor' else kind}.py"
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
    addition = f"{gap}{_SETTINGS}".replace("\n", "\r\n" if "\r\n" in text else "\n").encode()
    can_append = settings is None
    try:
        parse_toml(content + addition, project)
    except BadInput:
        can_append = False  # As when `tool` is an inline table.
    files = {} if os.path.lexists(_SUBJECT_FILE) else {_SUBJECT_FILE: template.read_bytes()}
    try:
        write_files(files | ({project.resolve(): content + addition} if can_append else {}))
    except OSError as error:
        raise BadInput(f"Cannot write {Path(error.filename).name}: {error.strerror}. Nothing was changed.") from None
    if files:
        terminal.line(f"Wrote {_SUBJECT_FILE}. It builds our reference: put your own in at the numbered marks.")
    else:
        terminal.line(f"Kept {_SUBJECT_FILE}, which was already there.")
    if can_append:
        terminal.line(f"Added [tool.{TABLE}] to {project}.")
    else:
        terminal.line(f'Add this to [tool.{TABLE}] in {project}: subject = "{_SUBJECT_FILE}"')
    terminal.line("Then: ", ("delegate-check run", "bold"))
    return 0
