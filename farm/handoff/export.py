"""Writes a run's result as a git repository."""

from pathlib import Path

from farm.handoff.destination import filling
from farm.handoff.history import write_history
from farm.runs.run import Run


def export(run: Run, target: Path) -> None:
    with filling(target) as draft:
        write_history(run, run.state.result, draft)
