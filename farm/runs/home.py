"""FARM_HOME, and finding runs in it. Nothing here is slow to import, since `farm ls` needs only this."""

import fcntl
import json
import os
import time
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from farm.errors import BadInput

EXIT_CODES = {"passed": 0, "built": 0, "failed": 1, "stopped": 3, "error": 4}
FINAL = ("passed", "built", "failed")  # the others can be resumed


def home() -> Path:
    return Path(os.environ.get("FARM_HOME") or platformdirs.user_data_path("farm")).expanduser().absolute()


def folders() -> list[Path]:
    return sorted(path.parent for path in (home() / "runs").glob("[!.]*/run.json"))


def is_locked(path: Path) -> bool:
    """Whether a live process holds the file. The kernel drops its lock however it dies."""
    try:
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def is_owned(folder: Path) -> bool:
    return is_locked(folder / "owner.lock")


def try_lock(path: Path) -> BinaryIO | None:
    """The file, locked until it is closed in every process that has it open."""
    lock = path.open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def take(folder: Path) -> BinaryIO:
    """A run has one owner at a time."""
    for _ in range(20):  # a reader holds the lock for an instant, to see if it is free
        if lock := try_lock(folder / "owner.lock"):
            return lock
        time.sleep(0.01)
    raise BadInput(f"Run {folder.name} is running.", f"Stop it first: farm stop {folder.name}")


def named(name: str | None) -> Path | None:
    return next((folder for folder in folders() if name_of(folder) == name), None) if name else None


def listed(folder: Path) -> dict[str, Any]:
    """A run as `ls` shows it: from its cached summary where that is current, else from its journal."""
    try:
        summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
        unfinished = summary["status"] not in EXIT_CODES
        current = summary.pop("journal_bytes") == (folder / "journal.jsonl").stat().st_size
        if is_owned(folder) if unfinished else current:
            return summary
    except (OSError, ValueError, LookupError):
        pass
    from farm.runs.run import Run

    return Run(folder).summary()


def name_of(folder: Path) -> str | None:
    try:
        return (folder / "name").read_text()
    except FileNotFoundError:
        return None


def find(reference: str) -> Path:
    """The folder of the run with this name, id, or unique prefix of either."""
    runs = {folder: (folder.name, name_of(folder) or folder.name) for folder in folders()}
    matches = [folder for folder, names in runs.items() if reference in names] or [
        folder for folder, names in runs.items() if reference and any(name.startswith(reference) for name in names)
    ]
    if not matches:
        raise BadInput(f"There is no run `{reference}` in {home()}.", "`farm ls` lists the runs.")
    if len(matches) > 1:
        raise BadInput(f"`{reference}` could be any of {', '.join(path.name for path in matches[:8])}.", "Give an id.")
    return matches[0]
