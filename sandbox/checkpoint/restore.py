"""Unpacks a checkpoint, a tar on standard input, into a new sandbox. With `workspace`, also starts a git repo."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox.checkpoint import database, pieces, tree
from sandbox.protocol import APP, CONVERSATION, NOTES, REPRODUCIBLE


def move_into_app(part: Path) -> list[str]:
    names = [str(path.relative_to(part)) for path in part.rglob("*") if path.is_symlink() or not path.is_dir()]
    for name in names:
        target = Path(APP, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        (part / name).replace(target)
    return names


def start_repository() -> None:
    """Packages are excluded here too, since an app may have no ignore file and adding them takes many seconds."""
    subprocess.run(["git", "init", "-q"], cwd=APP, check=True)
    Path(APP, ".git/info/exclude").write_text("".join(f"{name}\n" for name in (*sorted(REPRODUCIBLE), NOTES)))
    script = "git add -A && git commit -q --allow-empty -m 'Start from the latest checkpoint'"
    subprocess.run(script, shell=True, cwd=APP, check=True)


def main(workspace: bool) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        subprocess.run(["tar", "-x", "--warning=no-timestamp", "-C", root], check=True)
        delivered = move_into_app(root / "app")
        move_into_app(root / "local")
        for transcript in root.glob("conversation/*/*"):
            target = Path(CONVERSATION, "projects", transcript.parent.name, transcript.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(pieces.join(transcript))
        if workspace:
            tree.pin(delivered)
            start_repository()
        if (root / "db").exists():
            database.load(root / "db")


if __name__ == "__main__":
    os.umask(0o022)
    main(sys.argv[1:] == ["workspace"])
