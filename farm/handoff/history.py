"""The delivered history: the run's checkpoints with the generator's own messages, on top of the user's own."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from farm.assets import SCAFFOLD, Files
from farm.handoff.origin import PACK, SHALLOW
from farm.runs.events import Checkpoint
from farm.runs.git import git
from farm.runs.run import Run
from farm.text import printable

STEP_MESSAGES = {"inputs": "Add the supplied files", "plan": "Add the product spec", "spec": "Edit the product spec"}
PLACEHOLDER = "frontend/src/App.tsx"


def first_message(run: Run) -> str:
    found = run.objects.read(run.state.checkpoints[0].tree, PLACEHOLDER).get(PLACEHOLDER)
    is_scaffold = found and found.content == (SCAFFOLD / PLACEHOLDER).read_bytes()
    return "Start from the scaffold" if is_scaffold else "Import the app"


def milestones(run: Run, last: Checkpoint) -> Iterator[tuple[Checkpoint, str]]:
    """Checkpoints that were taken only because a minute had passed are no commits."""
    first, *rest = run.state.checkpoints[: last.number + 1]
    if not run.brief.base:
        yield first, first_message(run)
    elif any(path.startswith(tuple(run.brief.added)) for path in run.objects.listing(first.tree)):
        yield first, STEP_MESSAGES["inputs"]
    tree = first.tree
    for checkpoint in rest:
        step = checkpoint.step.removeprefix("parent-")
        message = printable(checkpoint.message).strip() or STEP_MESSAGES.get(step, "")
        if checkpoint.tree != tree and (message or checkpoint.closing or checkpoint is last):
            tree = checkpoint.tree
            yield checkpoint, message or "Save uncommitted work"


class History:
    """A new repository. It borrows the run's objects until it is checked out, and then holds only its own."""

    def __init__(self, run: Run, author: str, path: Path) -> None:
        self.run, self.author, self.path, self.head = run, author, path, run.brief.base or ""
        self.borrowed = path / ".git/objects/info/alternates"
        git(path, "init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1")
        self.borrowed.write_text(f"{run.objects.path.absolute() / 'objects'}\n")
        self.submodules = b""  # no checkpoint holds them
        if self.head:
            git(path, "index-pack", "--stdin", input=(run.folder / PACK).read_bytes())
            if (run.folder / SHALLOW).exists():
                shutil.copyfile(run.folder / SHALLOW, path / ".git/shallow")
            git(path, "update-ref", "refs/heads/main", self.head)
            entries = (line.split(b"\t") for line in git(path, "ls-tree", "-r", self.head).splitlines())
            self.submodules = b"".join(
                b"M 160000 %b %b\n" % (entry[-40:], name) for entry, name in entries if entry.startswith(b"160000")
            )

    def add_checkpoints(self, last: Checkpoint) -> None:
        self._commit(
            (checkpoint, message, b'M 040000 %b ""\n%b' % (checkpoint.tree.encode(), self.submodules))
            for checkpoint, message in milestones(self.run, last)
        )

    def add_files(self, last: Checkpoint, message: str, files: Files, removed: Iterable[str]) -> None:
        def quoted(path: str) -> bytes:
            return json.dumps(path, ensure_ascii=False).encode()

        changes = [b"D %b\n" % quoted(path) for path in removed]
        for path, (content, mode) in files.items():
            changes.append(b"M %b inline %b\ndata %d\n%b\n" % (mode.encode(), quoted(path), len(content), content))
        self._commit([(last, message, b"".join(changes))])

    def pack(self, *revisions: str) -> bytes:
        objects = git(self.path, "rev-list", "--objects", *revisions)
        return git(self.path, "pack-objects", "--stdout", "--quiet", input=objects)

    def check_out(self) -> None:
        git(self.path, "repack", "-adqn")
        self.borrowed.unlink()
        git(self.path, "reset", "--quiet", "--hard")

    def _commit(self, commits: Iterable[tuple[Checkpoint, str, bytes]]) -> None:
        """Dated by its checkpoint, so that a run always gives the same commits."""
        script, parent = b"", f"from {self.head}\n".encode() if self.head else b""
        for checkpoint, message, changes in commits:
            head = f"commit refs/heads/main\ncommitter {self.author} {int(checkpoint.at.timestamp())} +0000\n"
            text = f"{message}\n".encode()
            script += b"%bdata %d\n%b%b%b\n" % (head.encode(), len(text), text, parent, changes)
            parent = b""
        git(self.path, "fast-import", "--quiet", input=script)
        self.head = git(self.path, "rev-parse", "main").decode().strip()
