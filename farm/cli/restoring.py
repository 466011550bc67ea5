"""What `restore` tells its user."""

import json
from collections.abc import Iterator
from pathlib import Path

from farm.cli.progress import emit, say
from farm.runs import home
from farm.runs.run import Run
from farm.settings.load import load
from farm.settings.model import Settings
from farm.snapshots import differences
from farm.snapshots import restore as snapshots
from farm.text import one_line

OUTCOMES = {
    "restored": "is restored",
    "updated": "is brought up to the snapshot",
    "unchanged": "is here already",
    "ahead": "has gone further here than in the snapshot, and stays as it is",
}


def cautions(run: Run, own: Settings, has_images: bool) -> Iterator[str]:
    """What the snapshot's maker chose, and its user may not expect."""
    if run.state.status not in home.EXIT_CODES and not home.is_owned(run.folder):
        yield f"It was running when the snapshot was taken. To go on here: farm resume {run.id}"
    if run.settings.prompts:
        names = one_line(", ".join(run.settings.prompts), 300)
        yield f"It has prompts of its own, which a resume, replay or fork uses: {names}. They are in its run.json."
    if (budget := max(run.state.asked_budget, run.settings.budget)) > own.budget:
        yield f"Its budget is ${budget:g}, and yours ${own.budget:g}. A resume or fork keeps it unless given --budget."
    if has_images and not run.settings.sandbox.images:
        yield "The file's images were not loaded. If you trust its maker, restore it again with --trust-images."


def restore(file: Path, name: str | None, trust_images: bool, as_json: bool) -> None:
    run, outcome, manifest = snapshots.restore(file, own := load([], {}), name, trust_images, say)
    found = differences.differences(run)
    lines = [f"Run {run.id} {OUTCOMES[outcome]}.", *differences.as_lines(found)]
    say("\n".join([*lines, *cautions(run, own, bool(manifest.images))]))
    emit(json.dumps(run.details() | {"outcome": outcome, "differences": found}) if as_json else run.id)
