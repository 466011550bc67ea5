"""Watches over a run while it works: its inbox, its time limit, and a machine that falls asleep."""

import asyncio
import json
import shutil
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from farm.agents.allowance import require_time
from farm.errors import FarmError, Stopped
from farm.gateway.caller import Caller
from farm.gateway.messages import Json
from farm.runs import inbox
from farm.runs.events import Slept, Steered
from farm.runs.queue import STOPPED_BY_COMMAND
from farm.site import Site

TICK_S = 0.1
SLEEP_S = 10  # a tick that takes this long was not just slow
INHIBITORS = (("caffeinate", "-i"), ("systemd-inhibit", "--what=idle", "--who=farm", "--why=A build is running"))


@contextmanager
def awake() -> Iterator[None]:
    """Keep the machine from idle sleep. The inhibitor waits on a pipe, so it ends however we do."""
    if not (command := next((command for command in INHIBITORS if shutil.which(command[0])), None)):
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*command, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        yield


class Attendant:
    def __init__(self, site: Site, stop: Callable[[Stopped], None]) -> None:
        self.site, self.run, self.stop = site, site.run, stop
        self._told: dict[Path, object] = {}  # each waiting message, and the agent's turn that was last given it
        site.gateway.observers.append(self._confirm_messages)

    @asynccontextmanager
    async def attending(self) -> AsyncIterator[None]:
        watching = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            watching.cancel()
        if unread := inbox.messages(self.run.folder):
            self.run.notice("unread", f"No agent was left to read your message: {unread[0].read_text('utf-8')[:200]}")

    async def _watch(self) -> None:
        while not inbox.is_asked_to_stop(self.run.folder):
            before = time.time()
            await asyncio.sleep(TICK_S)
            try:
                if (gap := time.time() - before) > SLEEP_S:
                    self.run.append(Slept(seconds=gap))
                require_time(self.run)
                self._pass_on_messages()
            except Stopped as limit:
                return self.stop(limit)
            except (FarmError, OSError):
                continue  # the work itself reports a full disk
        return self.stop(Stopped(STOPPED_BY_COMMAND))

    def _pass_on_messages(self) -> None:
        for path in inbox.messages(self.run.folder):
            if (tell := self.site.tell_agent) and self._told.get(path) is not tell:
                self._told[path] = tell
                tell(f"A message from the user ({path.name}):\n{path.read_text('utf-8')}")

    def _confirm_messages(self, caller: Caller, request: Json) -> None:
        """A message counts as read once it is on its way to the model. Until then the next agent gets it too."""
        for path in [path for path in self._told if path.name in json.dumps(request["messages"][-4:])]:
            del self._told[path]
            with suppress(FileNotFoundError):
                self.run.append(Steered(role=caller.role, text=path.read_text("utf-8")))
                path.unlink()
