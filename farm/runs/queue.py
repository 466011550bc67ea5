"""Runs wait their turn: first for their share of a group's ceiling, then for a slot on the engine.

There is no server. A place, a slot and a share are each a locked file, so a process that dies gives them up.
Nothing here is slow to import, since any number of runs may be waiting.
"""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from farm.runs import inbox
from farm.runs.home import home, is_locked, try_lock

T = TypeVar("T")
POLL_S = 0.2
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOPPED_BY_COMMAND = "Stopped by `farm stop`."


def stopped_by(number: int) -> str:
    return f"Stopped by {'Ctrl-C' if number == signal.SIGINT else signal.Signals(number).name}."


class Withdrawn(Exception):
    """The run was stopped while it waited."""


@dataclass(frozen=True)
class Claim:
    """What a run waits for."""

    run: str
    budget: float
    slots: int
    starts: int  # how many runs may be starting their containers at once
    group: str
    ceiling: float | None

    @property
    def engine_folder(self) -> Path:
        return home() / "queue" / "engine"

    @property
    def group_folder(self) -> Path:
        return home() / "queue" / "groups" / self.group


@dataclass
class Ticket:
    path: Path
    lock: BinaryIO

    @classmethod
    def draw(cls, folder: Path, run: str) -> "Ticket":
        (line := folder / "line").mkdir(parents=True, exist_ok=True)
        lock = try_lock(draft := line / f".{run}")  # locked before it is seen
        assert lock
        return cls(draft.rename(line / f"{time.time_ns()}-{run}"), lock)

    def ahead(self) -> list[Path]:
        earlier = [path for path in sorted(self.path.parent.glob("[0-9]*")) if path < self.path]
        for path in earlier:
            if not is_locked(path):
                path.unlink(missing_ok=True)
        return [path for path in earlier if path.exists()]

    def wait(self, attempt: Callable[[], T | None], withdrawn: Callable[[], bool]) -> T:
        """Each run watches only the one before it, and only the first in line makes attempts."""

        def pause() -> None:
            time.sleep(POLL_S)
            if withdrawn():
                raise Withdrawn

        with self.lock:
            while ahead := self.ahead():
                while is_locked(ahead[-1]):
                    pause()
            while (won := attempt()) is None:
                pause()
            self.path.unlink()
            return won


def join(claim: Claim) -> tuple[Ticket, int]:
    """A ticket, and the place in the queue: 0 if the run can start at once."""
    ticket = Ticket.draw(claim.group_folder if claim.ceiling else claim.engine_folder, claim.run)
    free = sum(not is_locked(claim.engine_folder / f"slot-{number}") for number in range(claim.slots))
    if claim.ceiling:
        free = min(free, max(int(unclaimed(claim) // claim.budget), not others_are_spending(claim)))
    return ticket, max(0, len(ticket.ahead()) + 1 - free)


def shares(claim: Claim) -> list[Path]:
    return [path for path in claim.group_folder.glob("share-*") if path.name != f"share-{claim.run}"]


def unclaimed(claim: Claim) -> float:
    return max(0, (claim.ceiling or 0) - sum(float(path.read_bytes() or 0) for path in shares(claim)))


def others_are_spending(claim: Claim) -> bool:
    return any(map(is_locked, shares(claim)))


def any_free(folder: Path, kind: str, count: int) -> BinaryIO | None:
    return next(filter(None, (try_lock(folder / f"{kind}-{number}") for number in range(count))), None)


class Admission(ExitStack):
    """What a run holds while it runs."""

    def __init__(self, claim: Claim, run_folder: Path) -> None:
        super().__init__()
        self.claim, self.run_folder, self.budget = claim, run_folder, claim.budget
        self.withdrawn = ""  # why the run was stopped before its turn came
        self._share = claim.group_folder / f"share-{claim.run}"
        self._starting: BinaryIO | None = None

    def wait(self, ticket: Ticket) -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda caught, _: setattr(self, "withdrawn", stopped_by(caught)))
        with suppress(Withdrawn):
            if self.claim.ceiling:
                self.enter_context(ticket.wait(self._fund, self._is_withdrawn))
                ticket = Ticket.draw(self.claim.engine_folder, self.claim.run)
            self.enter_context(ticket.wait(self._take_slot, self._is_withdrawn))

    def _is_withdrawn(self) -> bool:
        if inbox.is_asked_to_stop(self.run_folder):
            self.withdrawn = STOPPED_BY_COMMAND
        return bool(self.withdrawn)

    def has_started(self) -> None:
        if self._starting:
            self._starting.close()

    def settle(self, spent: float) -> None:
        """Give the group back what was not used."""
        if self.claim.ceiling and self._share.exists():
            self._write_share(spent)

    def _fund(self) -> BinaryIO | None:
        """A run gets its whole budget or waits for others to give some back. The last gets what is left."""
        if not (funding := try_lock(self.claim.group_folder / "funding")):
            return None
        with funding:
            spending = others_are_spending(self.claim)  # asked first: a run settles, and only then lets go
            if (left := unclaimed(self.claim)) < self.claim.budget and spending:
                return None
            if lock := try_lock(self._share):
                self.budget = min(left, self.claim.budget)
                self._write_share(self.budget)
            return lock

    def _write_share(self, dollars: float) -> None:
        with self._share.open("r+b") as file:  # in place and of one length, so that a reader never finds it empty
            file.write(b"%20.6f" % dollars)

    def _take_slot(self) -> BinaryIO | None:
        if not (starting := any_free(self.claim.engine_folder, "start", self.claim.starts)):
            return None
        if slot := any_free(self.claim.engine_folder, "slot", self.claim.slots):
            self._starting = self.enter_context(starting)
        else:
            starting.close()
        return slot
