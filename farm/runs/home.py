"""FARM_HOME, and finding runs in it. Nothing here is slow to import, since `farm ls` needs only this.

What is done for every run uses strings: with a thousand runs, pathlib is a third of a command's time.
"""

import fcntl
import json
import os
import time
from os.path import exists
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import platformdirs

import farm
from farm.errors import BadInput

if TYPE_CHECKING:
    from farm.fleet.copies import Copies

EXIT_CODES = {"passed": 0, "built": 0, "failed": 1, "stopped": 3, "error": 4}
FINAL = ("passed", "built", "failed")  # the others can be resumed
FLEET_VARIABLE = "FARM_FLEET_URL"
SUMMARY, DETAILS = "summary.json", "details.json"
COPY = "fleet.json"  # marks a folder as the copy of a run that lives in a fleet's Postgres


def home() -> Path:
    return Path(os.environ.get("FARM_HOME") or platformdirs.user_data_path("farm")).expanduser().absolute()


def fleet() -> "Copies | None":
    if not (url := os.environ.get(FLEET_VARIABLE)):
        return None
    from farm.fleet import copies

    return copies.of(url)


def fleet_of(folder: Path) -> "Copies | None":
    """The fleet that has this run, or None if the run is this machine's."""
    return copies if (copies := fleet()) and copies.has(folder) else None


def folders(current: bool = True) -> list[Path]:
    """Copies are in sight only with their fleet, which alone knows who owns them. Their names need not be `current`."""
    runs = home() / "runs"
    names = [name for name in os.listdir(runs) if name[0] != "."] if runs.is_dir() else []
    own = [runs / name for name in names if exists(f"{runs}/{name}/run.json") and not exists(f"{runs}/{name}/{COPY}")]
    return sorted(own + (copies.folders(current) if (copies := fleet()) else []), key=str)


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
    """A fleet's run is brought up to date on the way."""
    return copies.sync(folder) if (copies := fleet_of(folder)) else is_locked(folder / "owner.lock")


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
    if (folder / COPY).exists():
        if not (copies := fleet_of(folder)):
            raise BadInput(f"Run {folder.name} is here as the copy of a fleet's run.", f"Set {FLEET_VARIABLE} for it.")
        if copies.sync(folder):
            raise is_running(folder)
    for _ in range(20):  # a reader holds the lock for an instant, to see if it is free
        if lock := try_lock(folder / "owner.lock"):
            return lock
        time.sleep(0.01)
    raise is_running(folder)


def is_running(folder: Path) -> BadInput:
    return BadInput(f"Run {folder.name} is running.", f"Stop it first: farm stop {folder.name}")


def named(name: str | None) -> Path | None:
    return next((folder for folder in folders(False) if name_of(folder) == name), None) if name else None


def read(folder: Path, name: str) -> bytes:
    with open(f"{folder}/{name}", "rb", buffering=0) as file:
        return file.readall()


def cached(folder: Path, name: str) -> tuple[dict[str, Any], bool]:
    """What a cache holds, and whether it was made from the whole journal."""
    try:
        found = json.loads(read(folder, name))
        return found, found.pop("journal_bytes") == os.stat(f"{folder}/journal.jsonl").st_size
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}, False


def listed(folder: Path) -> dict[str, Any]:
    """A run as `ls` shows it: from its cached summary where that is current, else from its journal."""
    if copies := fleet_of(folder):
        return copies.listed(folder)
    summary, is_current = cached(folder, SUMMARY)
    if summary and (is_current if summary.get("status") in EXIT_CODES else is_owned(folder)):
        return summary
    from farm.runs.run import Run

    return Run(folder).summary()


def details(folder: Path) -> dict[str, Any]:
    """A run as `show` shows it: as it was cached at its end, unless the run, its place or the farm has changed."""
    found, is_current = cached(folder, DETAILS)
    if is_current and found.pop("farm", None) == farm.__version__ and found.get("folder") == str(folder):
        return found
    from farm.runs.run import Run

    return Run(folder).details()


def name_of(folder: Path) -> str | None:
    try:
        return read(folder, "name").decode()
    except FileNotFoundError:
        return None


def find(reference: str) -> Path:
    """The folder of the run with this name, id, or unique prefix of either."""
    runs = {folder: (folder.name, name_of(folder) or folder.name) for folder in folders(False)}
    matches = [folder for folder, names in runs.items() if reference in names] or [
        folder for folder, names in runs.items() if reference and any(name.startswith(reference) for name in names)
    ]
    if not matches:
        raise BadInput(f"There is no run `{reference}` in {home()}.", "`farm ls` lists the runs.")
    if len(matches) > 1:
        raise BadInput(f"`{reference}` could be any of {', '.join(path.name for path in matches[:8])}.", "Give an id.")
    if copies := fleet_of(matches[0]):
        copies.sync(matches[0])
    return matches[0]
