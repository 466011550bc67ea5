"""What checkpoint 0 is made of: the scaffold or the user's repository, and the files that the user adds."""

import os
import tempfile
from pathlib import Path

from farm.assets import File, Files, read_folder
from farm.errors import BadInput
from farm.runs.git import git
from farm.runs.objects import is_safe
from sandbox.protocol import MAX_FILE_BYTES, REPRODUCIBLE

MAX_INPUT_BYTES = 500 << 20
ADDED = "assets"


def refuse_oversized(paths: list[Path], what: Path) -> None:
    sizes = {path: path.lstat().st_size for path in paths}
    if too_large := [path for path, size in sizes.items() if size > MAX_FILE_BYTES]:
        raise BadInput(f"{too_large[0]} is over the limit of {MAX_FILE_BYTES >> 20} MB a file.")
    if sum(sizes.values()) > MAX_INPUT_BYTES:
        raise BadInput(f"{what} is over the limit of {MAX_INPUT_BYTES >> 20} MB.")
    if odd := [path for path in paths if not (path.is_symlink() or path.is_file())]:
        raise BadInput(f"{odd[0]} is not a regular file.")


def with_safe_names(files: Files) -> Files:
    if unsafe := [path for path in files if not is_safe(path)]:
        raise BadInput(f"The file name {unsafe[0]!a} cannot be stored in a repository.", "Rename it.")
    return files


def read_added(paths: list[Path]) -> dict[str, Files]:
    """The files of each path, by where it goes in the app."""
    added: dict[str, Files] = {}
    for given in paths:
        path, target = given.resolve(), f"{ADDED}/{Path(os.path.abspath(given)).name}"  # noqa: PTH100
        if not path.exists():
            raise BadInput(f"--add {given}: there is no such file or folder.")
        if target in added:
            raise BadInput(f"--add {given}: two paths would both become {target}.", "Rename one.")
        inside = [p for p in path.rglob("*") if not p.is_dir() and REPRODUCIBLE.isdisjoint(p.relative_to(path).parts)]
        refuse_oversized(inside if path.is_dir() else [path], given)
        try:
            files = read_folder(path, f"{target}/") if path.is_dir() else {target: File.read(path)}
        except OSError as error:
            raise BadInput(f"Cannot read {error.filename}: {error.strerror}.") from error
        added[target] = with_safe_names(files)
    return added


def read_working_tree(root: Path) -> Files:
    """A project's files as they are now, committed or not, less what it ignores. Nothing in it is written."""
    with tempfile.TemporaryDirectory() as empty:
        git(Path(empty), "init", "--quiet", "--bare", "--template=")
        own = (root / ".git").exists()
        where = ["-c", "safe.directory=*"] if own else [f"--git-dir={empty}", "--work-tree=."]
        skipped = [f"--exclude={name}" for name in (*REPRODUCIBLE, ".env")]
        listed = git(root, *where, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *skipped)
    paths = {name: root / name for name in map(os.fsdecode, listed.split(b"\0")) if name}
    paths = {name: path for name, path in paths.items() if path.is_symlink() or path.is_file()}
    refuse_oversized(list(paths.values()), root)
    return with_safe_names({name: File.read(path) for name, path in paths.items()})
