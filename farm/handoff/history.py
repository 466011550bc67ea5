"""The delivered history: the run's checkpoints, with the generator's own commit messages."""

from collections.abc import Iterator
from pathlib import Path

from farm.runs.events import Checkpoint
from farm.runs.git import git
from farm.runs.run import Run
from farm.text import printable

STEP_MESSAGES = {"inputs": "Start from the scaffold", "plan": "Add the product spec"}


def milestones(run: Run, last: Checkpoint) -> Iterator[tuple[Checkpoint, str]]:
    """Checkpoints that were taken only because a minute had passed are no commits."""
    tree = ""
    for checkpoint in run.state.checkpoints[: last.number + 1]:
        message = printable(checkpoint.message).strip() or STEP_MESSAGES.get(checkpoint.step, "")
        if checkpoint.tree != tree and (message or checkpoint.closing or checkpoint is last):
            tree = checkpoint.tree
            yield checkpoint, message or "Save uncommitted work"


def write_history(run: Run, last: Checkpoint, repository: Path) -> None:
    """Make `repository` a clean checkout of `last` that holds none of the run's other objects."""
    git(repository, "init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1")
    borrowed = repository / ".git/objects/info/alternates"
    borrowed.write_text(f"{run.objects.path / 'objects'}\n")
    script = b""
    for checkpoint, message in milestones(run, last):
        head = f"commit refs/heads/main\ncommitter {run.settings.author} {int(checkpoint.at.timestamp())} +0000\n"
        text = f"{message}\n".encode()
        script += b'%bdata %d\n%bM 040000 %b ""\n\n' % (head.encode(), len(text), text, checkpoint.tree.encode())
    git(repository, "fast-import", "--quiet", input=script)
    git(repository, "repack", "-adqn")
    borrowed.unlink()
    git(repository, "reset", "--quiet", "--hard")
