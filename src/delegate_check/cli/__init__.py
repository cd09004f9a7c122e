"""The command line. Each module of `commands` is one command, and imports what it needs only when it runs."""

import gc
import os
import sys
from importlib import import_module

import click

_COMMANDS = os.path.join(os.path.dirname(__file__), "commands")
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(name[:-3] for name in os.listdir(_COMMANDS) if name.endswith(".py") and name[0] != "_")

    def get_command(self, context: click.Context, name: str) -> click.Command:
        if name not in self.list_commands(context):
            from delegate_check.scenarios.documents import did_you_mean

            raise click.UsageError(f"No such command `{name}`.{did_you_mean(name, self.list_commands(context))}")
        command: click.Command = import_module(f"{__name__}.commands.{name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="delegate-check")
def application() -> None:
    """Check an unmodified delegation adapter against faithful fakes, under faults and crashes.

    Start with `delegate-check demo`. Exit codes: 0 the gate holds, 1 a claim failed or the baseline is stale, 2 bad
    input, 3 inconclusive, 4 a bug in delegate-check.
    """


def invoke(arguments: list[str] | None = None) -> int:
    try:
        return int(application.main(arguments, prog_name="delegate-check", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    except Exception as error:
        import traceback

        from delegate_check.reports.text import one_line
        from delegate_check.scenarios.documents import BadInput

        if isinstance(error, BadInput):
            click.echo("Error: " + "\n  | ".join(map(one_line, str(error).split("\n"))), err=True)
            return 2
        click.echo(f"{traceback.format_exc()}\nThis is a bug in delegate-check. Please report it.", err=True)
        return 4


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    code = invoke()
    if (simulation := sys.modules.get("delegate_check.harness.simulation")) and simulation.foreign_thread_count():
        # A thread that the subject started on import could keep the interpreter from exiting.
        sys.stdout.flush()
        os._exit(code)
    gc.freeze()
    sys.exit(code)
