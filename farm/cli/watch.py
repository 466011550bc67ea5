"""Commands that read runs."""

import json as jsonlib
import signal
import sys
import time
from typing import Annotated

import typer

from farm.cli import options
from farm.errors import FarmError

commands = typer.Typer()
TIMED_OUT = 124


def end_with_the_reader() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)


@commands.command()
def ls(json: options.Json = False) -> None:
    """List the runs, oldest first."""
    from datetime import datetime

    from farm.cli.table import table
    from farm.runs import home
    from farm.text import duration, one_line, printable

    end_with_the_reader()
    runs = []
    for folder in home.folders():
        try:
            runs.append(home.listed(folder))
        except (FarmError, OSError) as error:
            print(printable(f"farm: {error}"), file=sys.stderr)
    runs.sort(key=lambda run: run["created"])
    if json:
        return print(jsonlib.dumps(runs))
    rows = [
        [
            *(run["id"], run["name"] or "-", run["status"], run["phase"] or "-"),
            f"{datetime.fromisoformat(run['created']).astimezone():%Y-%m-%d %H:%M}",
            *(duration(run["seconds"]), f"${run['cost_usd']:.2f}", one_line(run["prompt"], 50)),
        ]
        for run in runs
    ]
    return print(table([["ID", "NAME", "STATUS", "PHASE", "STARTED", "TIME", "COST", "PROMPT"], *rows], right=(5, 6)))


@commands.command()
def show(run: options.RunName, json: options.Json = False) -> None:
    """Show a run: its checkpoints, its cost by phase, and its verdict."""
    from farm.cli import views
    from farm.runs import home

    end_with_the_reader()
    found = home.details(home.find(run))
    print(jsonlib.dumps(found) if json else views.details(found))


@commands.command()
def logs(
    run: options.RunName,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    json: options.Json = False,
) -> None:
    """Print what a run did. With --json, its journal as JSON Lines."""
    from farm.cli.progress import log_line, say
    from farm.runs import home
    from farm.runs.events import Event
    from farm.runs.run import Run

    def emit(event: Event) -> None:
        if line := event.model_dump_json() if json else log_line(event):
            print(line, flush=follow)

    end_with_the_reader()
    found = Run(home.find(run), emit)
    if found.brief.note:
        say(found.brief.note)
    while follow and home.is_owned(found.folder):
        time.sleep(0.2)
        found.catch_up()
    found.catch_up()


@commands.command()
def wait(
    runs: options.RunNames,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="Then give up, with 124.")] = None,
    json: options.Json = False,
) -> None:
    """Wait for runs to end, and exit with the highest of their codes."""
    from farm.cli.waiting import wait_for
    from farm.runs import home
    from farm.text import one_line

    end_with_the_reader()
    folders = list(dict.fromkeys(map(home.find, runs)))
    wait_for(folders, timeout)
    ended = list(map(home.listed, folders))
    lines = [one_line(f"{run['id']} {run['status']} {run['reason']}", 300) for run in ended]
    print(jsonlib.dumps(ended) if json else "\n".join(lines))
    raise typer.Exit(max(home.EXIT_CODES.get(run["status"], TIMED_OUT) for run in ended))
