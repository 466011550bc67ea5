"""The run's own sandbox, where the planner and the generator work, and its checkpoints."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

from farm.agents.commits import restore_commits
from farm.containers.box import Box, as_line, parse, program
from farm.errors import FarmError
from farm.runs.events import Checkpoint
from farm.runs.objects import Listing
from farm.site import Site
from sandbox.protocol import APP, MAX_CHECKPOINT_BYTES, Capture, CaptureRequest, Startup

PARTS = ("app/", "local/", "db/", "conversation/")
CAPTURE = program("checkpoint.capture")
INTERVAL_S = 60
PACK_EVERY = 50


class Workspace:
    """Opened on first use from the latest checkpoint, and so also again after it is lost."""

    def __init__(self, site: Site) -> None:
        self.site, self.run = site, site.run
        self._stack = AsyncExitStack()
        self._box: Box | None = None
        self._serving = False
        self._saving = asyncio.Lock()
        self._listing: Listing = {}
        self._head = self._database_stamp = ""
        self._saved_at = 0.0
        self._left_out: list[str] = []

    @property
    def latest(self) -> Checkpoint:
        return self.run.state.checkpoints[-1]

    async def box(self) -> Box:
        if self._box is None:
            files = self.run.objects.read(self.latest.commit)
            self._box = await self._stack.enter_async_context(self.site.sandbox("sandbox", files, workspace=True))
            await restore_commits(self._box, self.run)
            self._listing, self._head = self.run.objects.listing(self.latest.commit), await self._agents_head()
            self._database_stamp, self._saved_at = "", time.monotonic()
        return self._box

    async def serve(self) -> Box:
        """The sandbox with the app's packages installed and its development servers running."""
        box = await self.box()
        if not self._serving:
            exists = self.run.brief.start != "new"  # and so has tables, which a repository does not bring along
            if (ready := parse(Startup, await box.run(program("install", *["migrate"] * exists)))).failed_step:
                self.run.notice("install", f"The app's `{ready.failed_step[:40]}` failed: {ready.log[-500:]}")
            await self._stack.enter_async_context(self.site.services(box, "app"))
            self._serving = True
        return box

    async def aclose(self) -> None:
        self._box, self._serving = None, False
        await self._stack.aclose()

    async def is_due(self, step: str, turn: int) -> bool:
        if (replay := self.run.brief.replay) and replay.turns is not None:
            return turn in replay.turns.get(step, [])
        return time.monotonic() - self._saved_at >= INTERVAL_S or await self._agents_head() != self._head

    async def checkpoint(
        self, step: str, session: str, turn: int = 0, closing: bool = False, awaited: Sequence[str] = ()
    ) -> Checkpoint:
        async with self._saving:
            known = list({blob for _, blob in self._listing.values()})
            request = as_line(CaptureRequest(known, self._database_stamp, self._head, list(awaited)))
            output = await (box := await self.box()).run(CAPTURE, request, MAX_CHECKPOINT_BYTES, 300)
            capture = parse(Capture, output[: (start := output.find(b"\n") + 1)])
            offsets = itertools.pairwise(itertools.accumulate(capture.blob_sizes, initial=start))
            listing = {path: entry for path, entry in capture.files.items() if path.startswith(PARTS)}
            if capture.database_stamp == self._database_stamp:
                listing |= {path: entry for path, entry in self._listing.items() if path.startswith("db/")}  # type: ignore[misc]
            blobs = (output[begin:end] for begin, end in offsets)
            commit, tree = await asyncio.to_thread(self.run.objects.save, listing, blobs, self.latest.commit)
            self._listing, self._head, self._database_stamp = listing, capture.head, capture.database_stamp
            self._saved_at, number = time.monotonic(), self.latest.number + 1
            place = {"number": number, "step": step, "session": session, "turn": turn, "closing": closing}
            self.run.append(
                Checkpoint.model_validate(place | {"commit": commit, "tree": tree, "message": capture.message[:8000]})
            )
            if capture.left_out != self._left_out and capture.left_out:
                names = ", ".join(capture.left_out)[:1000]
                self.run.notice("left-out", f"Too large, unreadable or oddly named, and so in no checkpoint: {names}")
            self._left_out = capture.left_out
            if number % PACK_EVERY == 0:
                await asyncio.to_thread(self.run.objects.pack)
            await box.stand_by(CAPTURE)
            return self.latest

    async def _agents_head(self) -> str:
        if not self._box:
            raise FarmError("The sandbox is closed.")
        output = await self._box.run(f"git -C {APP} rev-parse --verify -q HEAD; true", seconds=30)
        return output.decode(errors="replace").strip()
