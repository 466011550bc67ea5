"""The loop's steps. Each is done once and journaled; one whose container is lost is done again from its checkpoint."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, TypeVar, cast

from farm.agents.generator import Generator
from farm.agents.planner import plan
from farm.agents.workspace import Workspace
from farm.containers import engine
from farm.errors import ContainerLost, FarmError
from farm.judging import contract as contracts
from farm.judging.round import judge
from farm.runs.events import StepFinished, StepStarted
from farm.runs.results import Built, Contract, Result, Spec, Verdict
from farm.settings.model import Role
from farm.site import Site

R = TypeVar("R", bound=Result)
RECOVERIES = 3
ENGINE_PATIENCE_S = 300


class Steps:
    def __init__(self, site: Site, workspace: Workspace) -> None:
        self.site, self.workspace, self.run, self.settings = site, workspace, site.run, site.run.settings

    async def plan(self) -> Spec | None:
        return (
            await self.step("plan", "planner", partial(plan, self.workspace, "plan")) if self.settings.planner else None
        )

    async def contract(self, spec: Spec | None) -> Contract:
        brief = self.run.brief
        if self.settings.evaluation == "off" or not self.settings.contract:
            if "contract" not in self.run.state.results:
                self.run.append(StepFinished(step="contract", result=contracts.without_evaluator(brief)))
            return cast(Contract, self.run.state.results["contract"])
        derive = brief.job == "build" or not brief.criteria
        return await self.step("contract", "evaluator", partial(contracts.draw_up, self.site, "contract", spec, derive))

    async def build(self, number: int, spec: Spec | None, contract: Contract, verdict: Verdict | None) -> Built:
        name = f"build-{number}"
        return await self.step(
            name, "generator", lambda: Generator(self.workspace, name, spec, contract, verdict).build()
        )

    async def judge(self, number: int, checkpoint: int, spec: Spec | None, contract: Contract) -> Verdict:
        """What an evaluator leaves unchecked is not the app's fault: a fresh one tries, and then it is an error."""
        evaluated = self.settings.evaluation != "off"
        for attempt in itertools.count(1):
            name = f"{'qa' if evaluated else 'stage'}-{number}" + f"-{attempt}" * (attempt > 1)
            is_new = name not in self.run.state.results
            work = partial(judge, self.site, name, self.run.state.checkpoints[checkpoint], spec, contract)
            verdict = await self.step(name, "evaluator" if evaluated else "stage", work)
            if verdict.outcome != "unchecked":
                break
            if attempt > 1 and is_new:
                raise FarmError(f"Two evaluators in a row did not finish judging the app. {verdict.reason}")
        return verdict

    async def step(self, name: str, role: Role | Literal["stage"], work: Callable[[], Awaitable[R]]) -> R:
        if name not in self.run.state.results:
            self.run.append(StepStarted(step=name, role=role))
            self.site.gateway.app.step = name
            self.run.append(StepFinished(step=name, result=await self._with_recovery(work)))
        return cast(R, self.run.state.results[name])

    async def _with_recovery(self, work: Callable[[], Awaitable[R]]) -> R:
        for _ in range(RECOVERIES):
            try:
                return await work()
            except ContainerLost as error:
                self.run.notice("recovery", f"{error} Going on from the last checkpoint, in a new container.")
                await self.workspace.aclose()
                await self.site.gateway.drain()
                await wait_for_engine()
        return await work()


async def wait_for_engine() -> None:
    for remaining in range(ENGINE_PATIENCE_S // 2, -1, -1):
        try:
            await engine.call(lambda api: api.ping())
            return
        except ContainerLost:
            if not remaining:
                raise
            await asyncio.sleep(2)
