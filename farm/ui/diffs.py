"""What a checkpoint changed in the app, file by file."""

import itertools
from dataclasses import dataclass
from fnmatch import fnmatchcase

from farm.runs.objects import EMPTY_TREE, GENERATED
from farm.runs.run import Run

MAX_FILES = 300
KINDS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class Change:
    path: str
    added: int
    removed: int
    runs: list[tuple[str, str]]  # neighbouring lines of one kind
    is_cut: bool
    is_generated: bool


def changes(run: Run, position: int, allowance: int) -> tuple[list[Change], int]:
    """With at most `allowance` characters of lines in all. Also returns how many more files changed."""
    checkpoints = run.state.checkpoints
    old, new = checkpoints[position - 1].tree if position else EMPTY_TREE, checkpoints[position].tree
    if old == new:
        return [], 0
    # The repository may be a stranger's, so git is to run no program that it names.
    settings = ("-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=false")
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--no-prefix")
    patch = run.objects.git(*settings, "diff", *options, old, new).decode(errors="replace")
    files, found = f"\n{patch}".split("\ndiff --git ")[1:], []
    for file in files[:MAX_FILES]:
        names = file.partition("\n")[0]
        path, body = names[: len(names) // 2], "".join(file.partition("\n@@")[1:])
        generated = any(fnmatchcase(path, pattern) for pattern in GENERATED)
        shown = body[: min(allowance, 2000) if generated else allowance]
        allowance -= len(shown)
        grouped = itertools.groupby(shown.strip("\n").split("\n"), lambda line: KINDS.get(line[:1], "same"))
        runs = [(kind, "\n".join(lines)) for kind, lines in grouped] if shown else []
        found.append(Change(path, body.count("\n+"), body.count("\n-"), runs, shown != body, generated))
    return found, len(files) - len(found)
