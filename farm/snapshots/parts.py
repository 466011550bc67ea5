"""Which files of a run's folder travel with it."""

import os
import re
from pathlib import Path

from farm.runs.lines import whole_lines
from farm.runs.run import Run

JOURNAL, BRIEF, MARKS, SPEC = "journal.jsonl", "run.json", "marks.jsonl", "spec.md"
FOLDERS = ("inputs", "recordings", "evidence")
IN_A_FOLDER = re.compile(rf"({'|'.join(FOLDERS)})(/\w[\w.+-]{{0,200}}){{1,4}}")


def is_portable(name: str) -> bool:
    return name in (JOURNAL, BRIEF, MARKS, SPEC) or bool(IN_A_FOLDER.fullmatch(name))


def portable_files(run: Run) -> dict[str, int]:
    """Each file's name in the run's folder, and how many of its first bytes to take. Checkpoints are not files.

    The journal ends where `run` last read it. All that it refers to was written before that, so these parts fit
    together while the run goes on. Evidence is left out until its step has finished, since it is still being written.
    """
    unfinished = tuple(f"evidence/{step}/" for step in run.state.phases if step not in run.state.results)
    inside = [Path(folder, name) for top in FOLDERS for folder, _, names in os.walk(run.folder / top) for name in names]
    sizes = {}
    for path in [run.folder / BRIEF, run.folder / MARKS, run.folder / SPEC, *sorted(inside)]:
        name = path.relative_to(run.folder).as_posix()
        if is_portable(name) and not name.startswith(unfinished) and path.is_file() and not path.is_symlink():
            sizes[name] = sum(map(len, whole_lines(path))) if name.endswith(".jsonl") else path.stat().st_size
    return sizes | {JOURNAL: run.journal_bytes}
