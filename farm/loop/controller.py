"""Carries a run from where its journal ends to an ending, and leaves no container behind."""

import asyncio
import signal
import traceback
from contextlib import aclosing, suppress
from functools import partial

from farm.agents.workspace import Workspace
from farm.errors import FarmError, Stopped
from farm.handoff.export import deliver
from farm.loop import recipe
from farm.loop.attendant import Attendant, awake
from farm.loop.drift import DriftWatch
from farm.loop.preflight import Ready, preflight
from farm.loop.steps import Steps
from farm.runs.events import Ended, Started
from farm.runs.queue import STOP_SIGNALS, stopped_by
from farm.runs.run import Run
from farm.site import labels, open_site, remove_containers


class Controller:
    def __init__(self, run: Run, ready: Ready | None, budget: float) -> None:
        self.run, self.ready, self.budget = run, ready, budget
        self._stopped: Stopped | None = None
        self._working: asyncio.Task[Ended] | None = None

    def stop(self, why: Stopped) -> None:
        self._stopped = why
        if self._working:
            self._working.cancel()

    async def carry_out(self) -> None:
        """The caller owns the run."""
        self._working = asyncio.create_task(self._work())
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self.stop, Stopped(stopped_by(number)))
        with awake():
            ending = await self._ending(self._working)
        with suppress(FarmError):
            await remove_containers(labels(self.run.id))
        self.run.append(Ended(status=ending.status, reason=ending.reason, hint=ending.hint))

    async def _work(self) -> Ended:
        run = self.run
        ready = self.ready or await preflight(run.settings, not run.brief.replay, partial(run.notice, "images"))
        if (before := run.state.versions.get("images")) not in (None, ready.versions["images"]):
            run.notice("images", f"The run began on the images {before}, and goes on on {ready.versions['images']}.")
        run.append(Started(budget=self.budget, versions=ready.versions))
        if run.state.phases:
            await remove_containers(labels(run.id))  # those of a controller that died
        async with (
            open_site(run, ready.upstream, partial(run.notice, "refused")) as site,
            Attendant(site, self.stop).attending(),
        ):
            if run.brief.replay:
                site.gateway.observers.append(DriftWatch(run).observe)
            async with aclosing(Workspace(site)) as workspace:
                ending = await (recipe.evaluate if run.brief.job == "eval" else recipe.build)(Steps(workspace))
            await deliver(site, ending)
            return ending

    async def _ending(self, working: asyncio.Task[Ended]) -> Ended:
        error: FarmError
        try:
            return await working
        except asyncio.CancelledError:
            error = self._stopped or Stopped("Stopped.")
        except FarmError as raised:
            error = self._stopped or raised
        except Exception as crash:
            with suppress(OSError):
                (self.run.folder / "crash.txt").write_text(traceback.format_exc())
            error = FarmError(f"The farm failed: {crash!r}. See {self.run.folder / 'crash.txt'}.")
        hint = error.hint or f"farm resume {self.run.id}"
        return Ended(status="stopped" if isinstance(error, Stopped) else "error", reason=str(error), hint=hint)
