"""FARM_HOME, and finding runs in it. Nothing here is slow to import, since `farm ls` needs only this."""

import fcntl
import json
import os
from pathlib import Path
from typing import Any

import platformdirs

from farm.errors import BadInput

EXIT_CODES = {"passed": 0, "built": 0, "failed": 1, "stopped": 3, "error": 4}


def home() -> Path:
    return Path(os.environ.get("FARM_HOME") or platformdirs.user_data_path("farm")).expanduser().absolute()


def folders() -> list[Path]:
    return sorted(path.parent for path in (home() / "runs").glob("[!.]*/run.json"))


def is_owned(folder: Path) -> bool:
    """Whether a live controller holds the run. The kernel drops its lock however it dies."""
    try:
        with (folder / "owner.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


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
