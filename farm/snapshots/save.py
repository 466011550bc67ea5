"""Writes a run to a snapshot file."""

import io
import os
import tempfile
from pathlib import Path
from typing import IO

import farm
from farm.errors import BadInput, FarmError
from farm.runs.run import Run
from farm.snapshots import archive, carried, packs
from farm.snapshots.parts import portable_files


def save(run: Run, path: Path, with_images: bool) -> None:
    """The run may be running. The file appears whole or not at all, and never in place of another."""
    taken = BadInput(f"{path} exists.", "Choose another name; nothing was changed.")
    if os.path.lexists(path):
        raise taken
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise BadInput(f"{path} cannot be written, since {path.parent} is not a folder that you can write to.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".farm-") as scratch:
            with (draft := Path(scratch, "snapshot")).open("w+b") as file:
                write(run, file, with_images, Path(scratch))
                os.fsync(file.fileno())
            path.touch(exist_ok=False)  # claims the name, also on file systems that have no hard links
            draft.replace(path)
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise FarmError(f"Cannot write {path}: {error.strerror}.") from error


def write(run: Run, file: IO[bytes], with_images: bool, scratch: Path) -> None:
    versions, files = run.state.versions, portable_files(run)
    version = versions.get("images", run.settings.sandbox.images)
    images = carried.describe(version) if with_images else None
    manifest = archive.Manifest(run=run.id, farm=farm.__version__, versions=versions, images=images)
    made = {
        archive.MANIFEST: manifest.model_dump_json(indent=1).encode(),
        archive.PACK: packs.make(run.objects, run.state.checkpoints[-1]),
    }
    with archive.writing(file) as target:
        for name, content in made.items():
            archive.add(target, name, io.BytesIO(content), len(content))
        for name, size in files.items():
            with (run.folder / name).open("rb") as source:
                archive.add(target, name, source, size)
        if images:
            carried.add(target, version, images, scratch)
        archive.check_entries(target.infolist())  # a file that no farm would restore is of no use
