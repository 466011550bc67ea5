"""Copies a run into Postgres as it grows, and brings it its messages. No call is paid for before it is there."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial

from farm.errors import FarmError
from farm.fleet import store
from farm.fleet.database import Database
from farm.fleet.pieces import Extent, Reader
from farm.runs import inbox
from farm.runs.events import Acted, Ended, Event, Notice, Replayed, Reserved, Settled, StepFinished
from farm.runs.run import Run

TICK_S = 1


class Mirror:
    """One thread does all the writing. The run waits for it only before a paid call, however long Postgres is away."""

    def __init__(self, url: str, run: Run, job: int, pieces: int) -> None:
        """The folder must hold just those `pieces`."""
        self.run, self.job = run, job
        self.on_stop: Callable[[str], None] = lambda reason: None
        self.on_failure: Callable[[Exception], None] = lambda error: None
        self._database, self._pieces = Database(url, patience=math.inf), pieces
        self._reached = self._written = Extent.of(run)
        self._reader = Reader(run, self._written)
        self._delivered: set[str] = set()
        self._failure: Exception | None = None
        self._wake, self._progress, self._closing = threading.Event(), threading.Condition(), False
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        self.run.listeners.append(self._hear)
        self._thread.start()

    def close(self, ended: bool) -> None:
        """A run that has `ended` gives up its lease with its ending. One that is to move leaves its ending out."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        self.run.listeners.remove(self._hear)
        try:
            self._require_lease()
            self._deliver_messages()
            self._write(Extent.of(self.run) if ended else self._reached, release=ended)
        finally:
            self._database.close()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Ended):
            return
        self._reached = reached = Extent.of(self.run, None if isinstance(event, StepFinished) else self._reached.files)
        if not isinstance(event, Acted | Notice | Replayed | Settled):  # these go with the next write
            self._wake.set()
        if isinstance(event, Reserved):
            with self._progress:
                self._progress.wait_for(lambda: self._failure or self._written.journal_bytes >= reached.journal_bytes)
            self._require_lease()

    def _require_lease(self) -> None:
        if self._failure:
            raise FarmError(str(self._failure)) from self._failure

    def _work(self) -> None:
        looked = -math.inf
        try:
            while not self._closing:
                if (reached := self._reached) is not self._written:
                    self._write(reached)
                if time.monotonic() - looked >= TICK_S:
                    self._deliver_messages()
                    looked = time.monotonic()
                self._wake.wait(TICK_S)
                self._wake.clear()
        except Exception as error:
            with self._progress:
                self._failure = error
                self._progress.notify_all()
            self.on_failure(error)

    def _write(self, extent: Extent, release: bool = False) -> None:
        write = partial(store.write, run=self.run.id, job=self.job)
        for batch, is_last in store.batches(self._reader.up_to(extent)):
            self._pieces = self._database.do(
                partial(write, after=self._pieces, batch=batch, publish=is_last, release=release and is_last)
            )
        with self._progress:
            self._written = extent
            self._progress.notify_all()

    def _deliver_messages(self) -> None:
        """A message stays in Postgres until the journal there says that it was read, so that a takeover keeps it."""
        folder, id = self.run.folder, self.run.id
        if read := [name for name in self._delivered if name != "stop" and not (folder / "inbox" / name).exists()]:
            self._write(self._reached)
            self._database.run("DELETE FROM farm_inbox WHERE run = %s AND name = ANY(%s)", id, read)
            self._delivered -= set(read)
        query = "SELECT i.name, content FROM farm_runs LEFT JOIN farm_inbox i ON run = id WHERE id = %s AND job = %s"
        if not (rows := self._database.rows(query, id, self.job)):
            raise store.LeaseLost(id)
        for name, content in rows:
            if name and name not in self._delivered and "/" not in name:
                self._delivered.add(name)
                if name == "stop":
                    self.on_stop(content.decode())
                else:
                    inbox.post(folder, name, content.decode())
