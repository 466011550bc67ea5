"""Runs a run in the foreground, delivers it, and exits with its code."""

import asyncio
import json
from pathlib import Path
from typing import NoReturn

import typer

from farm.assets import Files
from farm.cli import views
from farm.cli.progress import say, watching
from farm.handoff.export import export
from farm.loop.controller import Controller, Ready, preflight
from farm.runs.brief import Brief
from farm.runs.home import EXIT_CODES
from farm.runs.run import Run

INTERRUPTED = 130


def start(brief: Brief, files: Files, recordings: Path | None = None, *, as_json: bool) -> NoReturn:
    ready = asyncio.run(preflight(brief.settings, live=not brief.replay_of, progress=say))
    with Run.create(brief, files, recordings) as run:
        drive(run, ready, as_json)


def drive(run: Run, ready: Ready, as_json: bool, budget: float | None = None) -> NoReturn:
    """The caller owns the run."""
    if not as_json:
        print(run.id, flush=True)
    controller = Controller(run, ready, budget)
    with watching(run):
        asyncio.run(controller.carry_out())
    say(views.ending(run))
    if run.brief.out and run.state.status in ("passed", "built", "failed"):
        export(run, Path(run.brief.out))
        say(f"The repository is in {run.brief.out}")
    if as_json:
        print(json.dumps(views.as_json(run)))
    raise typer.Exit(INTERRUPTED if controller.interrupted else EXIT_CODES[run.state.status])
