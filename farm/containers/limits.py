"""Watches a container's use of disk and memory, and says so when it meets a limit."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from farm.containers import engine
from farm.containers.box import Box, program
from farm.errors import FarmError
from farm.settings.model import SandboxSettings

FASTEST_WRITE = 1 << 30  # bytes a second
LONGEST_PAUSE_S = 10
GRACE = 0.1  # of the limit, which an agent may write while it cleans up


class Limits:
    """Docker's usual storage has no quotas, so the disk is measured: more often, the fuller it is."""

    def __init__(self, box: Box, settings: SandboxSettings, notice: Callable[[str, str], None]) -> None:
        self.box, self.settings, self.notice = box, settings, notice
        self._kills = self._written = 0
        self._last_chance = 0.0  # the size that ends a container whose agent has been warned

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(max(0.5, min(LONGEST_PAUSE_S, (self.settings.disk - self._written) / FASTEST_WRITE)))
            with suppress(FarmError):
                await self.check_disk()
                await self.check_memory()

    async def check_memory(self) -> str:
        """Reports processes that the kernel has ended since the last look. Empty if there are none."""
        if (kills := await self.box.out_of_memory_kills()) <= self._kills:
            return ""
        self._kills = kills
        problem = f"Out of memory: a process was killed at the limit of {self.settings.memory.human_readable()}."
        self.notice("memory", report := f"{problem} The setting is sandbox.memory.")
        if self.box.tell_agent:
            self.box.tell_agent(f"{problem} Run less at once, or find a way that needs less.")
        return report

    async def check_disk(self) -> None:
        limit = self.settings.disk
        problem = f"Out of disk: a container wrote more than its limit of {limit.human_readable()}."
        if await self._measure() <= limit:
            self._last_chance = 0
        elif self.box.tell_agent and not self._last_chance:
            self.box.tell_agent(f"{problem} Your commands were ended. Delete what you do not need before you go on.")
            await self.box.run(program("sweep", "commands"), seconds=60)
            self._last_chance = await self._measure() + limit * GRACE
            self.notice("disk", f"{problem} The agent is told to clean up. The setting is sandbox.disk.")
        elif self._written > self._last_chance:
            self.box.close(FarmError(problem, "Raise the setting sandbox.disk."))
            await engine.call(lambda api: engine.remove(api, self.box.container))

    async def _measure(self) -> int:
        self._written = await engine.call(lambda api: engine.written_bytes(api, self.box.container))
        return self._written
