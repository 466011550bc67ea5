"""Makes a run's folder, so that nobody ever sees half of one."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from farm.assets import Files
from farm.errors import BadInput, FarmError
from farm.runs import home
from farm.runs.brief import Brief
from farm.runs.events import Checkpoint
from farm.runs.local import Local
from farm.runs.run import Run
from farm.settings.model import LOCAL


class NameTaken(BadInput):
    pass


@dataclass(frozen=True)
class Submission:
    brief: Brief
    app: Files = field(default_factory=dict)  # the first files; with a parent, those to add to its own
    stored: dict[str, bytes | Path] = field(default_factory=dict)  # files and folders for the run's folder
    parent: tuple[Run, Checkpoint] | None = None  # its checkpoints up to this one become the run's first
    out: str | None = None
    repository: str | None = None


@contextmanager
def draft_folder(id: str, name: str | None) -> Iterator[Path]:
    """A folder to fill, which becomes the run when the block ends well."""
    runs = home.home() / "runs"
    draft = runs / f".{id}"
    try:
        runs.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        yield draft
        with (runs / ".names.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if home.named(name):
                raise NameTaken(f"A run is named `{name}` already.", "Choose another name, or `farm rm` it.")
            if name:
                (draft / "name").write_text(name)
            draft.rename(runs / id)
    except OSError as error:
        message = f"Cannot make a run in {runs}: {error.strerror}."
        raise FarmError(message, "Set FARM_HOME to a folder with room.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def create(submission: Submission) -> tuple[Run, BinaryIO]:
    """A new run, and its owner's lock, which is held from before anyone can see the run."""
    brief = submission.brief
    with draft_folder(brief.id, brief.name) as draft:
        lock = home.take(draft)
        (draft / "run.json").write_text(brief.model_dump_json(indent=1, exclude={"settings": set(LOCAL)}), "utf-8")
        Local.of(brief.settings, submission.out, submission.repository).write(draft)
        for name, content in submission.stored.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                (draft / name).write_bytes(content)
            elif content.is_dir():
                shutil.copytree(content, draft / name, copy_function=shutil.copyfile)
            elif content.exists():
                shutil.copyfile(content, draft / name)
        save_inputs(Run(draft), submission)
    return Run(draft.with_name(brief.id)), lock


def save_inputs(run: Run, submission: Submission) -> None:
    run.objects.create()
    files = {f"app/{path}": file for path, file in submission.app.items()}
    if not submission.parent:
        commit, tree = run.objects.save_files(files)
        return run.append(Checkpoint(number=0, step="inputs", commit=commit, tree=tree))
    parent, last = submission.parent
    run.objects.copy_from(parent.objects, last.commit)
    for checkpoint in parent.state.checkpoints[: last.number + 1]:
        # Under another step's name, so that this run's own steps do not take them for theirs.
        step = checkpoint.step if checkpoint.is_inherited else f"parent-{checkpoint.step}"[:80]
        run.append(checkpoint.model_copy(update={"step": step}))
    if files:
        commit, tree = run.objects.save_files(run.objects.read(last.commit) | files, last.commit)
        place = {"number": last.number + 1, "step": "inputs", "message": "Add the supplied files"}
        run.append(last.model_copy(update=place | {"commit": commit, "tree": tree}))
    return None
