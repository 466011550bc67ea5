"""Decides whether an unpacked snapshot, which may be a stranger's, is a sound run."""

import json
from collections.abc import Iterator
from pathlib import Path

from farm.errors import BadInput, FarmError
from farm.gateway.recording import Exchange
from farm.handoff import origin
from farm.runs import brief
from farm.runs.lines import whole_lines
from farm.runs.marks import read_marks
from farm.runs.objects import is_safe
from farm.runs.results import Built, Proof, Spec, Verdict
from farm.runs.run import Run
from farm.snapshots import packs
from farm.snapshots.archive import require_known_format
from farm.snapshots.parts import BRIEF
from farm.snapshots.refusal import refused

MAX_PARTS = 200_000  # of one recorded request


def inspect(folder: Path, pack: bytes) -> Run:
    """The run in `folder`, with its checkpoints in a new repository."""
    try:
        require_known_format(BRIEF, json.loads((folder / BRIEF).read_bytes()), brief.FORMAT)
        run = Run(folder)
        read_marks(run)
        for recording in run.recordings.glob("*.jsonl"):
            check_recording(recording)
    except BadInput:
        raise
    except (FarmError, ValueError, LookupError, TypeError, AttributeError, RecursionError, IsADirectoryError) as error:
        raise refused("damaged", str(error).replace(f"{folder}/", "")[:300].rstrip(".")) from error
    numbers = [checkpoint.number for checkpoint in run.state.checkpoints]
    named = {result.checkpoint for result in run.state.results.values() if isinstance(result, Built | Verdict | Proof)}
    if not numbers or numbers != list(range(len(numbers))) or not named.issubset(numbers):
        raise refused("damaged", "its journal names checkpoints that it does not have")
    if unsafe := [path for path in named_paths(run) if path and not is_safe(path)]:
        raise refused("unsafe", f"the path {unsafe[0][:200]!a} in its journal leaves the run's folder")
    packs.verify(run.objects, pack, run.state.checkpoints)
    if run.brief.base:
        packs.verify_history(folder / origin.PACK, run.brief.base)
    return run


def named_paths(run: Run) -> Iterator[str]:
    """What a report or an export would look for in the run's folder or in the app."""
    yield from run.brief.added
    yield from (spec.path for spec in run.state.all(Spec))
    for verdict in run.state.verdicts:
        yield from verdict.screenshots
        yield from (finding.screenshot for finding in verdict.findings)
        yield from (name for check in verdict.checks for name in check.evidence)


def check_recording(path: Path) -> None:
    for line in map(json.loads, whole_lines(path)):
        Exchange(line["step"], line["kind"], float(line["usd"]), dict(line["reply"]))
        # A request is ranges of earlier parts, so a short line could stand for a huge one.
        ranges = line.get("request", [])
        if not all(0 <= start <= end for start, end in ranges) or sum(end - start for start, end in ranges) > MAX_PARTS:
            raise refused("oversized", f"a request in recordings/{path.name} has over {MAX_PARTS} parts")
