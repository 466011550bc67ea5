"""Finds out what would stop a run, before it exists and before anything is spent."""

from collections.abc import Callable
from dataclasses import dataclass

import farm
from farm.containers import engine, images, tools
from farm.gateway import prices
from farm.gateway.upstream import Upstream
from farm.runs.queue import Claim
from farm.runs.run import Run
from farm.settings.model import Role, Settings

ROLES: tuple[Role, ...] = ("planner", "generator", "evaluator")
SLOT_BYTES = 2 << 30
SLOTS_A_CORE = 2  # a run mostly waits for the model


@dataclass(frozen=True)
class Ready:
    """Proof that a run can start."""

    upstream: Upstream | None
    versions: dict[str, str]
    cores: int
    memory: int

    def slots(self, settings: Settings) -> int:
        return settings.slots or max(1, min(self.memory // SLOT_BYTES, self.cores * SLOTS_A_CORE))

    def claim(self, run: Run) -> Claim:
        group = run.settings.group
        return Claim(run.id, run.state.budget, self.slots(run.settings), self.cores, group.name, group.budget)


async def preflight(settings: Settings, live: bool, progress: Callable[[str], None]) -> Ready:
    upstream = Upstream.from_environment() if live else None
    if upstream:
        for role in (*ROLES, "app"):
            prices.tariff(settings.model_for(role), settings.gateway.prices)
        await upstream.preflight({settings.model_for(role) for role in ROLES})
    with engine.client() as api:
        carried, described, info = settings.sandbox.images, engine.describe(api), api.info()
        images.ensure(api, progress, carried)
        versions = {"farm": farm.__version__, "images": carried or images.digest(), **described}
        versions |= tools.versions(api, carried)
    return Ready(upstream, versions, info["NCPU"], info["MemTotal"])
