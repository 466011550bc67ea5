"""The process that carries one run on a host, apart from the worker whose heartbeat it must never delay."""

import asyncio
import math
import os
import sys
from functools import partial
from pathlib import Path

from farm.errors import Stopped
from farm.fleet import store
from farm.fleet.database import Database, fleet_url
from farm.fleet.mirror import Mirror
from farm.loop.controller import Controller
from farm.runs import home
from farm.runs.events import Ended, Event
from farm.runs.queue import STOP_SIGNALS, STOPPED_BY_COMMAND, stopped_by
from farm.runs.run import Run

MOVING = "The run is moving to another host."
GAVE_UP, FAILED = 75, 4


class CarriedRun(Run):
    def append(self, event: Event) -> None:
        """An ending that names a file should name it where the user will find it."""
        if isinstance(event, Ended):
            texts = {"reason": event.reason, "hint": event.hint}
            there = {key: text.replace(str(self.folder), f"FARM_HOME/runs/{self.id}") for key, text in texts.items()}
            event = event.model_copy(update=there)
        super().append(event)


def fetch(url: str, folder: Path, pieces: int) -> None:
    folder.mkdir(parents=True)
    database = Database(url, patience=math.inf)
    for part in ("rest", "outline"):
        database.do(partial(store.pull, folder=folder, run=folder.name, after=0, last=pieces, part=part))
    database.close()


def abandon(error: Exception) -> None:
    """Nothing more of this run can be kept. The gateway goes with this process, and the worker clears up."""
    print(error, file=sys.stderr, flush=True)
    os._exit(FAILED)


async def carry(run: Run, mirror: Mirror) -> None:
    loop, controller = asyncio.get_running_loop(), Controller(run, None, run.state.budget)

    def hand_over() -> None:
        loop.remove_reader(sys.stdin)
        controller.stop(Stopped(MOVING))

    def stop(reason: str) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(controller.stop, Stopped(reason or STOPPED_BY_COMMAND))

    loop.add_reader(sys.stdin, hand_over)  # the worker closes it to drain the host, and so does the worker's death
    mirror.on_stop, mirror.on_failure = stop, abandon
    mirror.start()
    await controller.carry_out()


def main(id: str, job: int, pieces: int) -> int:
    url = fleet_url()
    del os.environ[home.FLEET_VARIABLE]  # here the run is an ordinary one, in a home of its own
    fetch(url, folder := home.home() / "runs" / id, pieces)
    with home.take(folder):
        mirror = Mirror(url, run := CarriedRun(folder), job, pieces)
        asyncio.run(carry(run, mirror))
        # A signal here is the host's, which is shutting down. The user's own reach the run as messages.
        reasons = {MOVING, *(stopped_by(number) for number in STOP_SIGNALS if number.name != "SIGINT")}
        moving = bool(run.state.ending and run.state.ending.reason in reasons)
        mirror.close(ended=not moving)
    return GAVE_UP if moving else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
