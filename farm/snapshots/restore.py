"""Loads a snapshot file into FARM_HOME."""

import fcntl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from farm.errors import BadInput, FarmError
from farm.runs import home
from farm.runs.brief import valid_name
from farm.runs.creation import NameTaken, draft_folder
from farm.runs.local import Local
from farm.runs.run import Run
from farm.settings.model import LOCAL, Settings
from farm.snapshots import archive, carried, update
from farm.snapshots.inspection import inspect
from farm.snapshots.parts import BRIEF

Outcome = Literal["restored"] | update.Relation


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Beside the runs, so that files move out of it in one step. Restores take turns."""
    runs = home.home() / "runs"
    try:
        runs.mkdir(parents=True, exist_ok=True)
        with (runs / ".restore.lock").open("ab") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            with tempfile.TemporaryDirectory(dir=runs, prefix=".restore-") as folder, home.take(Path(folder)):
                yield Path(folder)
    except OSError as error:
        raise FarmError(
            f"Cannot restore into {runs}: {error.strerror}.", "Set FARM_HOME to a folder with room."
        ) from error


def restore(
    path: Path, own: Settings, name: str | None, trust_images: bool, progress: Callable[[str], None]
) -> tuple[Run, Outcome, archive.Manifest]:
    """`own` are this machine's settings: they alone say what the run may do here."""
    name = valid_name(name)
    with archive.reading(path) as (source, manifest), scratch_folder() as scratch, ExitStack() as stack:
        if trust_images and not manifest.images:
            raise BadInput(f"{path} holds no images.", "Leave out --trust-images.")
        archive.unpack(source, scratch)
        arrived = inspect(scratch, pack := (scratch / archive.PACK).read_bytes())
        folder, name = scratch.with_name(arrived.id), name or arrived.brief.name
        outcome: Outcome = "restored"
        if (folder / home.COPY).exists():
            raise BadInput(f"Run {arrived.id} is here as a copy of a fleet's.", "Restore it under another FARM_HOME.")
        if folder.exists():
            if trust_images or update.relation(Run(folder), arrived) == "updated":
                stack.enter_context(home.take(folder))
            outcome = update.relation(Run(folder), arrived)
        elif name and (home.named(name) or folder.with_name(name).exists()):
            raise NameTaken(f"A run is named `{name}` already.", f"farm restore {path} --name NAME")
        local = Local.read(folder) if folder.exists() else Local.of(own)
        if trust_images and manifest.images:
            progress("Loading the snapshot's images.")
            sandbox = local.settings.get("sandbox", {}) | {"images": carried.load(source, manifest.images)}
            local = local.model_copy(update={"settings": local.settings | {"sandbox": sandbox}})
        if outcome == "restored":
            install(arrived, name, local)
        else:
            if outcome == "updated":
                update.extend(Run(folder), arrived, pack)
            if trust_images:
                local.write(folder)
            update.add_marks(Run(folder), arrived)
        return Run(folder), outcome, manifest


def install(arrived: Run, name: str | None, local: Local) -> None:
    brief = arrived.brief.model_copy(update={"name": name})
    with draft_folder(brief.id, name) as draft:
        for part in arrived.folder.iterdir():
            if part.name not in (archive.PACK, "owner.lock"):
                part.rename(draft / part.name)
        (draft / BRIEF).write_text(brief.model_dump_json(indent=1, exclude={"settings": set(LOCAL)}), "utf-8")
        local.write(draft)
