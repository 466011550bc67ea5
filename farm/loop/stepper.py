"""Does a step once and journals it. One whose container is lost is done again from its checkpoint."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar, cast

from farm.agents.workspace import Workspace
from farm.containers import engine
from farm.errors import ContainerLost, Stopped
from farm.runs.events import StepFinished, StepStarted
from farm.runs.results import Result
from farm.settings.model import Role

R = TypeVar("R", bound=Result)
RECOVERIES = 3


class Stepper:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.site, self.run = workspace, workspace.site, workspace.run

    async def do(self, name: str, role: Role | Literal["stage"], work: Callable[[str], Awaitable[R]]) -> R:
        if name not in self.run.state.results:
            replay = self.run.brief.replay
            if replay and replay.turns is not None and name not in replay.turns:
                self.run.notice("recording-ends", ending := f"The recording ends before {name}.")
                raise Stopped(ending, f"To go on with a model: farm fork {self.run.id}")
            self.run.append(StepStarted(step=name, role=role))
            self.site.gateway.app.step = name
            self.run.append(StepFinished(step=name, result=await self._with_recovery(name, work)))
        return cast(R, self.run.state.results[name])

    def record(self, name: str, result: Callable[[], Result]) -> None:
        """A step that needs no agent and no container."""
        if name not in self.run.state.results:
            self.run.append(StepFinished(step=name, result=result()))

    async def _with_recovery(self, name: str, work: Callable[[str], Awaitable[R]]) -> R:
        losses: Counter[int] = Counter()  # by checkpoint, so that work which gets on is never given up
        while True:
            try:
                return await work(name)
            except ContainerLost as error:
                losses[self.workspace.latest.number] += 1
                if losses[self.workspace.latest.number] > RECOVERIES:
                    raise
                self.run.notice("recovery", f"{error} Going on from the last checkpoint, in a new container.")
                await self.workspace.aclose()
                await self.site.gateway.drain()
                await wait_for_engine()


async def wait_for_engine() -> None:
    for remaining in range(engine.PATIENCE_S // 2, -1, -1):
        try:
            await engine.call(lambda api: api.ping())
            return
        except ContainerLost:
            if not remaining:
                raise
            await asyncio.sleep(2)
