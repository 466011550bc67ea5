"""How other processes reach a run's owner: a file each in the run's inbox/, which the owner removes when done."""

import time
from pathlib import Path

from farm.errors import BadInput
from farm.runs import home

MAX_MESSAGE = 8000


def post(folder: Path, name: str, text: str) -> None:
    if copies := home.fleet_of(folder):
        copies.post(folder, name, text)
        return
    (inbox := folder / "inbox").mkdir(exist_ok=True)
    draft = inbox / f".{time.time_ns()}"
    draft.write_text(text, "utf-8", errors="replace")
    draft.replace(inbox / name)


def ask_to_stop(folder: Path) -> None:
    if home.is_owned(folder):
        post(folder, "stop", "")


def is_asked_to_stop(folder: Path) -> bool:
    return (folder / "inbox/stop").exists()


def forget_stop(folder: Path) -> None:
    (folder / "inbox/stop").unlink(missing_ok=True)


def steer(folder: Path, text: str) -> None:
    """A run that is stopped gets the message when it is resumed."""
    if not 0 < len(text.strip()) <= MAX_MESSAGE:
        raise BadInput(f"A message must have between 1 and {MAX_MESSAGE} characters.")
    if (status := home.listed(folder)["status"]) in home.FINAL:
        raise BadInput(f"Run {folder.name} has ended: {status}.", f'To ask for more: farm fork {folder.name} "…"')
    post(folder, f"steer-{time.time_ns()}", text.strip())


def messages(folder: Path) -> list[Path]:
    return sorted((folder / "inbox").glob("steer-*"))
