import json
import signal
import threading
from pathlib import Path

import click

from .. import options


@click.command("serve")
@click.argument("backend")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="0, the default, is any free one.")
@click.option("--scenario", type=options.PATH, metavar="FILE", help="Steps that set its starting state and faults.")
@click.option("--script", type=options.PATH, metavar="FILE", help="For `model`: the graph that it plays.")
@options.seed
def command(backend: str, port: int, scenario: Path | None, script: Path | None, seed: int) -> int:
    """Serve a fake on a loopback port: one of ours, such as multica, or your own as file.py:Class.

    Once it is ready it prints one JSON line with its URL and credentials.
    """
    from delegate_check.engine.catalog.serving import serve

    if backend.lower() == "cli":
        if port or scenario or script:
            raise click.UsageError(
                "`serve cli` only puts commands in a folder, so it takes no --port, --scenario or --script."
            )
        return _serve_commands()
    serve(backend, port=port, scenario=scenario, script=script, seed=seed, announce=click.echo)
    return 0


def _serve_commands() -> int:
    from delegate_check.testing.fakes import open_fake

    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with open_fake("cli") as fake:
        click.echo(json.dumps({"directory": fake.directory, "workdir": fake.workdir}))
        stopped.wait()
    return 0
