"""Carries a run from where its journal ends to an ending, and leaves no container behind."""

import asyncio
import signal
import traceback
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial

import farm
from farm.agents.workspace import Workspace
from farm.containers import engine, host, images
from farm.errors import BudgetSpent, FarmError
from farm.gateway import prices
from farm.gateway.upstream import Upstream
from farm.loop import recipe
from farm.loop.steps import Steps
from farm.runs.events import Ended, Started
from farm.runs.run import Run
from farm.settings.model import Role, Settings
from farm.site import labels, open_site, remove_containers

ROLES: tuple[Role, ...] = ("planner", "generator", "evaluator")


@dataclass(frozen=True)
class Ready:
    """Proof that a run can start."""

    upstream: Upstream | None
    versions: dict[str, str]


async def preflight(settings: Settings, live: bool, progress: Callable[[str], None]) -> Ready:
    """Find out what would stop a run, before it exists and before anything is spent."""
    upstream = Upstream.from_environment() if live else None
    asyncio.get_running_loop().run_in_executor(None, host.mirrors)  # slow, and needed a moment from now
    if upstream:
        for role in (*ROLES, "app"):
            prices.tariff(settings.model_for(role), settings.gateway.prices)
        await upstream.preflight({settings.model_for(role) for role in ROLES})
    with engine.client() as api:
        versions = {"farm": farm.__version__, "images": images.digest(), **engine.describe(api)}
        images.ensure(api, progress)
    return Ready(upstream, versions)


class Controller:
    def __init__(self, run: Run, ready: Ready, budget: float | None = None) -> None:
        self.run, self.ready, self.budget = run, ready, budget or run.state.budget
        self.interrupted = False
        self._stop_reason = ""
        self._working: asyncio.Task[Ended] | None = None

    def stop(self, reason: str) -> None:
        self._stop_reason = reason
        if self._working:
            self._working.cancel()

    async def carry_out(self) -> None:
        """The caller owns the run."""
        self.run.append(Started(budget=self.budget, versions=self.ready.versions))
        self._working = asyncio.create_task(self._work())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        ending = await self._ending(self._working)
        with suppress(FarmError):
            await remove_containers(labels(self.run.id))
        self.run.append(Ended(status=ending.status, reason=ending.reason, hint=ending.hint))

    def _on_signal(self, number: signal.Signals) -> None:
        self.interrupted = number == signal.SIGINT
        self.stop("Stopped by Ctrl-C." if self.interrupted else f"Stopped by {number.name}.")

    async def _work(self) -> Ended:
        run = self.run
        if run.state.phases:
            await remove_containers(labels(run.id))  # those of a controller that died
        async with (
            open_site(run, self.ready.upstream, partial(run.notice, "refused")) as site,
            aclosing(Workspace(site)) as workspace,
        ):
            return await (recipe.evaluate if run.brief.job == "eval" else recipe.build)(Steps(site, workspace))

    async def _ending(self, working: asyncio.Task[Ended]) -> Ended:
        resume = f"farm resume {self.run.id}"
        try:
            return await working
        except asyncio.CancelledError:
            return Ended(status="stopped", reason=self._stop_reason, hint=resume)
        except FarmError as error:
            if self._stop_reason:
                return Ended(status="stopped", reason=self._stop_reason, hint=resume)
            return Ended(
                status="stopped" if isinstance(error, BudgetSpent) else "error",
                reason=str(error),
                hint=error.hint or resume,
            )
        except Exception as error:
            with suppress(OSError):
                (self.run.folder / "crash.txt").write_text(traceback.format_exc())
            return Ended(
                status="error", reason=f"The farm failed: {error!r}. See {self.run.folder / 'crash.txt'}.", hint=resume
            )
