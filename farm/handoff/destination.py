"""Writes a folder all at once, and never over anything."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farm.errors import BadInput, FarmError


def require_vacant(target: Path) -> None:
    if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
        raise BadInput(f"{target} exists and is not an empty folder.", "Choose another place; nothing was changed.")
    nearest = next(folder for folder in (target.absolute(), *target.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"{target} cannot be written, since {nearest} is not a folder that you can write to.")


@contextmanager
def filling(target: Path) -> Iterator[Path]:
    """A draft that takes the place of `target` when the block ends well."""
    require_vacant(target)
    existed = target.exists()  # it may be someone's working directory or a mount point, so it is kept
    draft = (target if existed else target.absolute().parent) / f".farm-{secrets.token_hex(4)}"
    try:
        draft.mkdir(parents=True)
        yield draft
        if not existed:
            draft.rename(target)
        elif [path.name for path in target.iterdir()] == [draft.name]:
            for path in list(draft.iterdir()):
                path.rename(target / path.name)
        else:
            raise FarmError(f"{target} is no longer empty.", "Choose another place; nothing was changed.")
    except OSError as error:
        raise FarmError(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
