"""Commands that read runs."""

import json as jsonlib
import time
from typing import Annotated

import typer

from farm.cli import options, polling
from farm.runs import home
from farm.text import one_line

commands = typer.Typer()
TIMED_OUT = 124


@commands.command()
def ls(json: options.Json = False) -> None:
    """List the runs, oldest first."""
    polling.ls(json)


@commands.command()
def show(run: options.RunName, json: options.Json = False) -> None:
    """Show a run: its checkpoints, its cost by phase, and its verdict."""
    polling.show(run, json)


@commands.command()
def logs(
    run: options.RunName,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    json: options.Json = False,
) -> None:
    """Print what a run did. With --json, its journal as JSON Lines."""
    from farm.cli.progress import log_line, say
    from farm.runs.events import Event
    from farm.runs.run import Run

    def emit(event: Event) -> None:
        if line := event.model_dump_json() if json else log_line(event):
            print(line, flush=follow)

    polling.end_with_the_reader()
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

    polling.end_with_the_reader()
    folders = list(dict.fromkeys(map(home.find, runs)))
    wait_for(folders, timeout)
    ended = list(map(home.listed, folders))
    lines = [one_line(f"{run['id']} {run['status']} {run['reason']}", 300) for run in ended]
    print(jsonlib.dumps(ended) if json else "\n".join(lines))
    raise typer.Exit(max(home.EXIT_CODES.get(run["status"], TIMED_OUT) for run in ended))
