"""The stage: one checkpoint, checked out clean in a disposable container, and started from nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from farm.assets import Files
from farm.containers.box import Box, program
from farm.judging.tables import compare_tables
from farm.runs.events import Checkpoint
from farm.site import Site
from sandbox.protocol import Startup


@dataclass(frozen=True)
class Stage:
    box: Box
    checkpoint: Checkpoint
    source: Files
    startup: Startup


@asynccontextmanager
async def stage(site: Site, checkpoint: Checkpoint, kept_checks: int = 0) -> AsyncIterator[Stage]:
    """Lanes for so many checks start along with it."""
    source = site.run.objects.read(checkpoint.tree)
    async with (
        site.sandbox("stage", {f"app/{path}": file for path, file in source.items()}) as box,
        box.start(program("stage", str(kept_checks))) as staging,
    ):
        startup = await staging.reply(Startup)
        if startup.failed_step:
            await site.raise_if_out_of_memory(box, f"the stage ran `{startup.failed_step}`")
        else:
            startup = await compare_tables(site.run, checkpoint, source, box)
        yield Stage(box, checkpoint, source, Startup(startup.failed_step[:40], startup.log[-8000:]))
