"""Takes a run from its submission to the queue, and in the foreground on to its end."""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NoReturn

import typer

from farm import detached
from farm.agents.prompting import validate_prompts
from farm.cli import views
from farm.cli.progress import emit, say, watching
from farm.cli.waiting import wait_for
from farm.errors import BadInput
from farm.loop.conduct import conduct
from farm.loop.preflight import Ready, preflight
from farm.runs import home, inbox, queue
from farm.runs.creation import NameTaken, Submission, create
from farm.runs.events import Queued
from farm.runs.run import Run
from farm.settings.model import Settings

INTERRUPTED = 130
NO_OUT = "A fleet's hosts cannot write to this machine, so --out needs the command to stay until the run ends."


def check(settings: Settings, live: bool, for_fleet: bool) -> Ready | None:
    """None for a run that goes to a fleet, whose hosts have the key and the engines."""
    if not for_fleet:
        return asyncio.run(preflight(settings, live=live, progress=say))
    from farm.fleet import submission

    submission.check(settings)
    return None


@dataclass(frozen=True)
class Launch:
    as_json: bool = False
    detach: bool = False

    def submit(self, name: str | None, prepare: Callable[[], Submission]) -> NoReturn:
        """A name that is taken gives the run that has it, so that a script can be run twice."""
        if not home.named(name):
            with suppress(NameTaken):  # by a submission that ran beside this one
                self.finish(self.start(prepare()))
        self.join(home.find(name or ""))

    def join(self, folder: Path) -> NoReturn:
        say(f"Run {folder.name} has that name already, so nothing new was started.")
        if not self.as_json:
            emit(folder.name)
        if not self.detach:
            wait_for([folder])
        self.finish(Run(folder))

    def start(self, submission: Submission) -> Run:
        brief = submission.brief
        validate_prompts(brief.settings.prompts)
        ready = check(brief.settings, not brief.replay, for_fleet=not brief.replay and bool(home.fleet()))
        if not ready and self.detach and submission.out:
            raise BadInput(NO_OUT, "Leave out --out, and when the run has ended: farm export RUN DIR")
        run, owner = create(submission)
        return self.enqueue(run, owner, ready, brief.settings.budget)

    def enqueue(self, run: Run, owner: BinaryIO, ready: Ready | None, budget: float) -> Run:
        if not ready or home.fleet_of(run.folder):
            from farm.cli import fleet_launch

            return fleet_launch.enqueue(run, owner, budget, self.as_json, self.detach)
        inbox.forget_stop(run.folder)
        run.append(Queued(budget=budget))
        ticket, place = queue.join(claim := ready.claim(run))
        if not self.as_json:
            emit(run.id)
        if place:
            say(f"Run {run.id} is number {place} in the queue.")
        if self.detach:
            with owner, ticket.lock:
                detached.spawn(run.folder, owner, claim, ticket)
        else:
            (admission := queue.Admission(claim, run.folder)).wait(ticket)
            with watching(run):
                conduct(run, owner, admission, ready)
        return run

    def finish(self, run: Run) -> NoReturn:
        details = run.details()
        if self.as_json:
            emit(json.dumps(details))
        if self.detach:
            raise typer.Exit
        say(views.ending(details))
        raise typer.Exit(exit_code(run))


def exit_code(run: Run) -> int:
    summary = run.summary()
    return INTERRUPTED if summary["reason"] == queue.stopped_by(signal.SIGINT) else home.EXIT_CODES[summary["status"]]
