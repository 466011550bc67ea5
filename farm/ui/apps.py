"""The apps that were opened from the dashboard. Each is a `farm open` process, which ends with the dashboard."""

import asyncio
import re
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Literal

from farm.errors import BadInput
from farm.ui.guard import LOOPBACK

MAX_OPEN = 4  # each is a container with a database


@dataclass
class App:
    run: str
    checkpoint: int
    process: asyncio.subprocess.Process = field(repr=False)
    status: Literal["starting", "serving", "ended"] = "starting"
    url: str = ""
    log: str = ""

    async def watch(self, errors: IO[bytes]) -> None:
        assert self.process.stdout
        url = (await self.process.stdout.readline()).decode(errors="replace").strip()
        if re.fullmatch(rf"http://{LOOPBACK}(/\S*)?", url):
            self.status, self.url = "serving", url
        await self.process.communicate()
        with errors:
            errors.seek(max(0, errors.seek(0, 2) - 3000))
            self.status, self.url, self.log = "ended", "", errors.read().decode(errors="replace")


class Apps:
    def __init__(self) -> None:
        self._apps: dict[tuple[str, int], App] = {}
        self._watchers: list[asyncio.Task[None]] = []
        self._opening = asyncio.Lock()

    def of(self, run: str) -> list[App]:
        return [app for app in list(self._apps.values()) if app.run == run]

    async def open(self, run: str, checkpoint: int) -> None:
        async with self._opening:
            alive = [key for key, app in self._apps.items() if app.status != "ended"]
            if (run, checkpoint) in alive:
                return
            if len(alive) >= MAX_OPEN:
                names = ", ".join(f"{id}@{number}" for id, number in alive)
                raise BadInput(f"{MAX_OPEN} apps are open, which is the limit.", f"Close one of {names}.")
            errors = tempfile.TemporaryFile()  # noqa: SIM115 (its watcher closes it)
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "farm", "open", "--", f"{run}@{checkpoint}"),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # so that Ctrl-C and our TERM do not both reach it
            )
            app = self._apps[run, checkpoint] = App(run, checkpoint, process)
            self._watchers.append(asyncio.create_task(app.watch(errors)))

    def close(self, run: str, checkpoint: int) -> None:
        if app := self._apps.pop((run, checkpoint), None):
            with suppress(ProcessLookupError):
                app.process.terminate()

    async def close_all(self) -> None:
        for key in list(self._apps):
            self.close(*key)
        await asyncio.gather(*self._watchers)
