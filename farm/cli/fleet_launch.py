"""Sends a run to the fleet, and in the foreground follows it and does here what its host cannot."""

import signal
import time
from pathlib import Path
from typing import BinaryIO

from farm.cli.progress import emit, say, watching
from farm.errors import FarmError
from farm.fleet import hosts, submission
from farm.handoff.export import branch, delivery_of, export
from farm.loop.conduct import call_on_end
from farm.runs import home, inbox
from farm.runs.queue import stopped_by
from farm.runs.run import Run


def enqueue(run: Run, owner: BinaryIO, budget: float, as_json: bool, detach: bool) -> Run:
    copies = home.fleet()
    assert copies
    interrupted = [] if detach else catch_ctrl_c()
    with owner:
        (submission.resubmit if copies.has(run.folder) else submission.submit)(copies, run, budget)
    if not as_json:
        emit(run.id)
    if not any(host["health"] == "ready" for host in hosts.listed(copies.database)):
        say(f"No host is ready, so run {run.id} waits for one. `farm fleet ls` lists them.")
    if detach:
        if run.settings.on_end or run.local.repository:
            say(f"Nothing will happen on this machine when the run ends. To take its work: farm export {run.id} DIR")
        copies.sync(run.folder)
        run.catch_up()
        return run
    follow(run, interrupted)
    if run.state.status in home.FINAL:
        deliver(run)
    if run.settings.on_end:
        call_on_end(run, run.settings.on_end)
    return run


def catch_ctrl_c() -> list[int]:
    """Ctrl-C stops the run. A second one, like any other end of this process, only ends the following."""
    interrupted: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupted.append(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    return interrupted


def follow(run: Run, interrupted: list[int]) -> None:
    with watching(run):
        while home.is_owned(run.folder):
            run.catch_up()
            if interrupted:
                inbox.post(run.folder, "stop", stopped_by(interrupted.pop()))
            time.sleep(0.2)
        run.catch_up()


def deliver(run: Run) -> None:
    delivery = delivery_of(run, run.state.result, run.state.status, run.settings.author)
    try:
        if repository := run.local.repository:
            say(f"The work is on the branch {branch(delivery, Path(repository))} of {repository}")
        if out := run.local.out:
            export(delivery, Path(out))
            say(f"The repository is in {out}")
    except FarmError as error:
        raise FarmError(str(error), f"The work is safe. Take it with: farm export {run.id} DIR") from error
