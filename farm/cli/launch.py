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
from farm.loop.conduct import conduct
from farm.loop.preflight import Ready, preflight
from farm.runs import home, inbox, queue
from farm.runs.creation import NameTaken, Submission, create
from farm.runs.events import Queued
from farm.runs.run import Run

INTERRUPTED = 130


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
        ready = asyncio.run(preflight(brief.settings, live=not brief.replay, progress=say))
        run, owner = create(submission)
        return self.enqueue(run, owner, ready, brief.settings.budget)

    def enqueue(self, run: Run, owner: BinaryIO, ready: Ready, budget: float) -> Run:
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
        say(views.ending(run))
        raise typer.Exit(exit_code(run))


def exit_code(run: Run) -> int:
    summary = run.summary()
    return INTERRUPTED if summary["reason"] == queue.stopped_by(signal.SIGINT) else home.EXIT_CODES[summary["status"]]
