"""The stage: one checkpoint, checked out clean in a disposable container, and started from nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from farm.assets import Files
from farm.containers.box import Box, program
from farm.errors import FarmError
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


async def raise_if_out_of_memory(site: Site, box: Box, doing: str) -> None:
    if await box.out_of_memory_kills():
        limit = site.run.settings.sandbox.memory.human_readable()
        raise FarmError(f"Out of memory while {doing}: the limit is {limit}.", "Raise the setting sandbox.memory.")


@asynccontextmanager
async def stage(site: Site, checkpoint: Checkpoint) -> AsyncIterator[Stage]:
    source = site.run.objects.read(checkpoint.tree)
    async with (
        site.sandbox("stage", {f"app/{path}": file for path, file in source.items()}) as box,
        box.start(program("stage")) as staging,
    ):
        startup = await staging.reply(Startup)
        if startup.failed_step:
            await raise_if_out_of_memory(site, box, f"the stage ran `{startup.failed_step}`")
        else:
            startup = await compare_tables(site.run, checkpoint, source, box)
        yield Stage(box, checkpoint, source, Startup(startup.failed_step[:40], startup.log[-8000:]))
