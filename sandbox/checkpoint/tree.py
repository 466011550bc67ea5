"""Decides which files of the working tree a checkpoint holds, without asking the agent's own repository."""

import json
import os
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from sandbox.protocol import APP, HOME, REPRODUCIBLE

# Kept for a restore and never delivered, whatever the app's ignore files say.
PRIVATE = (".env", ".env.*", "*.log", "*.pyc", "*.tsbuildinfo", "nohup.out", ".DS_Store", ".coverage")
PRIVATE_PATHS = ("screenshot*.png", "screenshot*.jp*g", "screenshots/*", ".claude/*", ".playwright*/*")
PUBLIC = (".env.example", ".env.sample", ".env.template")
PINNED = Path(HOME, ".pinned.json")


def walk() -> Iterator[str]:
    for folder, folders, files in os.walk(APP):
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [name for name in folders if name not in REPRODUCIBLE]
        if "pyvenv.cfg" in files and folder != APP:
            folders.clear()
            continue
        prefix = f"{folder}/".removeprefix(f"{APP}/")
        yield from (prefix + name for name in files + links if name not in REPRODUCIBLE)


def ignored(paths: list[str]) -> set[str]:
    """The paths that the app's own ignore files exclude."""
    git = ["git", "-c", "core.excludesFile=", f"--git-dir={HOME}/.ignore-rules"]
    if not Path(HOME, ".ignore-rules/HEAD").exists():
        subprocess.run([*git, "init", "--quiet", "--bare", "--template="], check=True)
    command = [*git, f"--work-tree={APP}", "check-ignore", "--no-index", "--stdin", "-z"]
    listed = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
    output = subprocess.run(command, cwd=APP, input=listed, stdout=subprocess.PIPE).stdout
    return {os.fsdecode(path[2:]) for path in output.split(b"\0") if path}


def is_private(path: str) -> bool:
    name = path.rpartition("/")[2]
    by_name = name not in PUBLIC and any(fnmatch(name, pattern) for pattern in PRIVATE)
    return by_name or any(fnmatch(path, pattern) for pattern in PRIVATE_PATHS)


def classify() -> tuple[set[str], set[str]]:
    """The app's own files, and those that are only local state, such as uploads."""
    paths = list(walk())
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else []
    local = (ignored(paths) | set(filter(is_private, paths))).difference(pinned)
    return set(paths).union(pinned) - local, local


def pin(paths: list[str]) -> None:
    """What a checkpoint brought stays part of the app, even where a rule would leave it out."""
    PINNED.unlink(missing_ok=True)
    PINNED.write_text(json.dumps(sorted(set(paths) - classify()[0])))
