"""The command line. Each module of `commands` is one command, and imports what it needs only when it runs."""

import atexit
import gc
import os
import re
import signal
import sys
from importlib import import_module

import click

from . import standard_streams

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


def invoke(arguments: list[str] | None = None, *, supervised: bool = False) -> int:
    try:
        if garbled := [word for word in arguments or sys.argv[1:] if re.search("[\udc80-\udcff]", word)]:
            raise click.ClickException(f"{os.fsencode(garbled[0])!r} is not text in this locale's encoding.")
        if supervised:
            return _supervise(arguments)
        return int(application.main(arguments, prog_name="delegate-check", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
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


def _supervise(arguments: list[str] | None) -> int:
    """Run the command in a supervised child. For commands that run the subject at the terminal and not in a job."""
    from delegate_check.harness.supervisor import Died, Supervisor
    from delegate_check.harness.workers import DriverError
    from delegate_check.scenarios.documents import BadInput

    def run(job: bytes) -> bytes:
        return bytes([standard_streams.flush_and_check(invoke(arguments))])

    supervisor = Supervisor(run, line=None, shows_import_output=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, supervisor.pass_on_interrupt)
    try:
        return supervisor.run(b"")[0]
    except (Died, DriverError) as error:
        raise BadInput(str(error)) from None
    finally:
        supervisor.close()


def main() -> None:
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Restart in UTF-8 mode, or no name with an accent could be read or reported.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, "PYTHONUTF8": "1"})
    terminated = False

    def terminate(number: int, frame: object) -> None:
        nonlocal terminated
        terminated = True
        raise KeyboardInterrupt

    # A shell that starts us in the background sets SIGINT to be ignored. Handle it anyway.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, terminate)
    standard_streams.prepare()
    gc.set_threshold(50_000)  # Collect less often: imports make many objects and no garbage.
    code = standard_streams.flush_and_check(invoke(supervised=sys.argv[1:2] == ["replay"]))
    if terminated:
        atexit._run_exitfuncs()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    if (simulation := sys.modules.get("delegate_check.harness.simulation")) and simulation.foreign_thread_count():
        os._exit(code)  # A thread that a library started on import could keep the interpreter from exiting.
    gc.freeze()
    sys.exit(code)
