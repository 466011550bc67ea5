"""The demo of `app` is in handoff/test_demo_export.py."""

import pytest

from tests.support.cli import git

pytestmark = pytest.mark.slow


def test_the_design_demo_replays_five_rounds_with_no_key_and_delivers_the_best(farm, model):
    done = farm.finish(farm.start("demo", "--recipe", "design", "--out", "site", "--json"), 900).exited(0)

    verdicts = done.run.state.verdicts
    assert len(verdicts) >= 5 and all(verdict.scores for verdict in verdicts)
    assert "model-written" in done.err and done.json["cost_usd"] == 0
    assert model.requests == [] and farm.containers() == []
    assert git(farm.folder / "site", "status", "--porcelain", "--branch") == "## main\n"
