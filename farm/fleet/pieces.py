"""A run's folder as a list of writes: what is new in a folder, and how to apply that to another."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from farm.errors import FarmError
from farm.runs import local
from farm.runs.local import Local
from farm.runs.objects import Objects
from farm.runs.run import Run
from farm.snapshots.parts import BRIEF, JOURNAL, MARKS, is_portable, portable_files

PIECE_BYTES = 4 << 20
PACK, COMMIT, CRASH = "checkpoints.pack", "checkpoints.commit", "crash.txt"
OUTLINE = [BRIEF, JOURNAL, local.FILE]  # enough to list a run
# The other local settings name a command or a queue on the submitter's machine.
TRAVELLING = ("time_limit", "lanes", "sandbox", "gateway")


class Piece(NamedTuple):
    path: str
    start: int
    content: bytes


def grows(name: str) -> bool:
    return name == JOURNAL or name.startswith("recordings/")


def in_pieces(name: str, content: bytes, start: int = 0) -> Iterator[Piece]:
    for offset in range(0, len(content) or 1, PIECE_BYTES):
        yield Piece(name, start + offset, content[offset : offset + PIECE_BYTES])


def settings_piece(run: Run) -> Piece:
    return Piece(local.FILE, 0, run.settings.model_dump_json(include=set(TRAVELLING)).encode())


@dataclass(frozen=True)
class Extent:
    """How far a run had come at one moment. All that its journal names by then is on disk."""

    journal_bytes: int
    commit: str
    files: tuple[str, ...]  # those that are written whole

    @classmethod
    def of(cls, run: Run, files: tuple[str, ...] | None = None) -> "Extent":
        if files is None:
            files = (*(name for name in portable_files(run) if not grows(name) and name != MARKS), CRASH)
        return cls(run.journal_bytes, run.state.checkpoints[-1].commit, files)


class Reader:
    """Gives each part of a folder once."""

    def __init__(self, run: Run, given: Extent | None = None) -> None:
        self.folder, self.objects = run.folder, run.objects
        self._last = given or Extent(0, "", ())
        self._stamps = {name: self._stamp(name) for name in self._last.files}
        self._sizes = {name: (self.folder / name).stat().st_size for name in self._recordings()} if given else {}

    def up_to(self, extent: Extent) -> Iterator[Piece]:
        last, self._last = self._last, extent
        for name in extent.files if extent.files is not last.files else ():
            if (stamp := self._stamp(name)) and stamp != self._stamps.get(name):
                self._stamps[name] = stamp
                yield from in_pieces(name, (self.folder / name).read_bytes())
        for name in self._recordings():
            tail = self._read(name, start := self._sizes.get(name, 0))
            if lines := tail[: tail.rfind(b"\n") + 1]:
                self._sizes[name] = start + len(lines)
                yield from in_pieces(name, lines, start)
        if extent.commit != last.commit:
            # Thin, so that a conversation or a table that has grown costs only its growth.
            wanted = f"{extent.commit}\n" + (f"^{last.commit}\n" if last.commit else "")
            options = ("--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet", "--threads=1")
            yield from in_pieces(PACK, self.objects.git("pack-objects", *options, input=wanted.encode()))
            yield Piece(COMMIT, 0, extent.commit.encode())
        if size := extent.journal_bytes - last.journal_bytes:
            yield from in_pieces(JOURNAL, self._read(JOURNAL, last.journal_bytes, size), last.journal_bytes)

    def _recordings(self) -> list[str]:
        return sorted(f"recordings/{path.name}" for path in self.folder.glob("recordings/*.jsonl"))

    def _read(self, name: str, start: int, size: int = -1) -> bytes:
        with (self.folder / name).open("rb") as file:
            file.seek(start)
            return file.read(size)

    def _stamp(self, name: str) -> tuple[int, int] | None:
        path = self.folder / name
        return ((status := path.stat()).st_size, status.st_mtime_ns) if path.exists() else None


def apply(folder: Path, pieces: Iterable[Piece]) -> None:
    """Safe to repeat after an interruption, and while others read the folder."""
    objects, pack, commit = Objects(folder / "checkpoints.git"), bytearray(), ""
    for name, start, content in pieces:
        if name == PACK:
            pack[start:] = content
        elif name == COMMIT:
            if not commit:
                objects.create()
            objects.git("index-pack", "--stdin", "--fix-thin", input=bytes(pack))
            commit = content.decode()
        elif name == local.FILE:
            here, arrived = Local.read(folder), json.loads(content)
            settings = here.settings | {key: arrived[key] for key in TRAVELLING if key in arrived}
            here.model_copy(update={"settings": settings}).write(folder)
        elif is_portable(name) or name == CRASH:
            write(folder / name, start, content, is_last=not grows(name))
        else:
            raise FarmError(f"The fleet's copy of {folder.name} holds {name!a}, which is no part of a run.")
    if commit:
        objects.git("update-ref", "--", "refs/heads/checkpoints", commit)


def write(path: Path, start: int, content: bytes, is_last: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        file.seek(start)
        file.write(content)
        if is_last:
            file.truncate()
