"""Snapshots that earlier versions wrote still open whole. If one does not, mend the reader, and never the file."""

from pathlib import Path

import pytest

from farm.gateway.recording import read_exchanges
from farm.runs.marks import read_marks
from farm.snapshots.archive import FORMAT
from tests.snapshots import story

STORED = [Path(__file__).parents[1] / "stored" / f"format-{number}.farm" for number in range(1, FORMAT + 1)]


@pytest.mark.parametrize("file", STORED, ids=lambda file: file.stem)
def test_a_stored_snapshot_opens_whole(farm, file):
    restored = farm("restore", file, "--json").exited(0)
    run = restored.run

    assert (restored.json["status"], restored.statuses) == ("passed", {"C1": "passed"})
    assert restored.phases == ["plan", "contract", "build-1", "qa-1"] and restored.json["cost_usd"] > 0
    assert run.state.spec.text.startswith("# Tally") and [mark.subject for mark in read_marks(run)] == ["C1"]
    assert b"def test_c1_adds" in run.checks(run.state.best)["test_counter.py"].content
    assert (run.evidence("qa-1") / "shot-1.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(read_exchanges(run.recordings / "generator.jsonl"))) == 5

    look = f"cat count.txt && echo && {story.ROWS} && grep -q 'Call it a tally' ~/conversation/projects/*/*.jsonl"
    assert farm("shell", "stored", "--", "sh", "-c", look).exited(0).out == "50\nMilk\nCafé\n"
    farm("export", "stored", "app").exited(0)
    assert "<title>Tally</title>" in (farm.folder / "app/index.html").read_text()
