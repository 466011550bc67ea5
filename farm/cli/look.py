"""Commands that show runs in a browser."""

import json as jsonlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options
from farm.errors import BadInput

commands = typer.Typer()


@commands.command()
def ui(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="Start at this run.", autocompletion=options.known_runs)
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, show_default=False, help="Default: a free one.")
    ] = 0,
    json: options.Json = False,
) -> None:
    """Serve the dashboard on this machine, and print its address."""
    import asyncio

    from farm.runs import home
    from farm.ui.server import serve

    page = f"runs/{home.find(run).name}/overview" if run else ""

    def ready(url: str) -> None:
        print(jsonlib.dumps({"url": url + page}) if json else url + page, flush=True)
        print("Whoever has this address can read and steer your runs. Ctrl-C ends the dashboard.", file=sys.stderr)

    asyncio.run(serve(port, ready))


@commands.command()
def report(
    run: options.RunName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it; - is stdout.")],
    json: options.Json = False,
) -> None:
    """Write a run as one HTML file that needs no server or network."""
    from farm.runs import home
    from farm.ui.history import History
    from farm.ui.report import report

    folder = home.find(run)
    if json and str(output) == "-":
        raise BadInput("With --json the report cannot go to stdout too.", "Give -o a file.")
    content = report(History(folder)).encode(errors="replace")
    if str(output) == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        raise BadInput(
            f"Cannot write {output}: {error.strerror}.", "Give -o a file in a folder that exists."
        ) from error
    print(jsonlib.dumps({"id": folder.name, "file": str(output.absolute()), "bytes": len(content)}) if json else output)
