"""Writes a run's result as a git repository."""

import asyncio
from pathlib import Path

from farm.handoff.destination import filling
from farm.handoff.history import write_history
from farm.runs.events import Ended
from farm.runs.run import Run
from farm.site import Site


def export(run: Run, target: Path) -> None:
    with filling(target) as draft:
        write_history(run, run.state.result, draft)


async def deliver(site: Site, ending: Ended) -> None:
    """The last thing that a run does before `ending` is journaled, so that a resume does it if this did not."""
    run = site.run
    if run.local.out and not any(notice.topic == "delivered" for notice in run.state.notices):
        await asyncio.to_thread(export, run, Path(run.local.out))
        run.notice("delivered", f"The repository is in {run.local.out}")
