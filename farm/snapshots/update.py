"""Brings a run that is here already up to a snapshot of it, and loses nothing that was done here."""

import fcntl
from pathlib import Path
from typing import Literal

from farm.errors import BadInput
from farm.runs import home
from farm.runs.lines import append_line, whole_lines
from farm.runs.marks import read_marks
from farm.runs.run import Run
from farm.settings.model import LOCAL
from farm.snapshots import packs
from farm.snapshots.parts import JOURNAL, MARKS, portable_files

Relation = Literal["unchanged", "updated", "ahead"]


def continues(longer: Path, shorter: Path) -> bool:
    lines = whole_lines(longer)
    return all(line == next(lines, None) for line in whole_lines(shorter))


def relation(here: Run, arrived: Run) -> Relation:
    """What restoring will mean for the run here. Two copies that have each gone their own way are refused."""
    briefs = [run.brief.model_dump(exclude={"name": True, "settings": set(LOCAL)}) for run in (here, arrived)]
    if briefs[0] == briefs[1]:
        if continues(here.journal, arrived.journal):
            return "ahead" if here.journal_bytes > arrived.journal_bytes else "unchanged"
        recordings = ((arrived.recordings / path.name, path) for path in here.recordings.glob("*.jsonl"))
        if continues(arrived.journal, here.journal) and all(continues(*pair) for pair in recordings):
            return "updated"
    message = f"Run {here.id} is here already, and has gone another way than in the snapshot. Nothing was changed."
    raise BadInput(message, f"Restore it under another FARM_HOME, or give up this copy: farm rm {here.id}")


def extend(here: Run, arrived: Run, pack: bytes) -> None:
    """The caller owns the run. The journal comes last, so an interruption leaves the run as it was."""
    packs.take(here.objects, pack, arrived.state.checkpoints[-1])
    kept = {name for name in portable_files(here) if not name.startswith("recordings/")} | {MARKS}
    for name in [*(portable_files(arrived).keys() - kept), JOURNAL]:
        (here.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (arrived.folder / name).replace(here.folder / name)
    (here.folder / home.SUMMARY).unlink(missing_ok=True)


def add_marks(here: Run, arrived: Run) -> None:
    """Only those on subjects that have no mark here."""
    marked = {(mark.step, mark.subject) for mark in read_marks(here)}
    if new := [mark for mark in read_marks(arrived) if (mark.step, mark.subject) not in marked]:
        with (path := here.folder / MARKS).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lines = "\n".join(mark.model_dump_json() for mark in new).encode()
            append_line(path, lines, sum(map(len, whole_lines(path))), durable=True)
