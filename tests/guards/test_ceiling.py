"""A generator that would never stop spending."""

import pytest

from tests.guards.story import notices, settings
from tests.support import counter, notes
from tests.support.model import write


def test_a_generator_is_stopped_with_enough_left_to_judge_what_it_built(farm, model):
    dear = [write("notes.txt", str(number)).using(output_tokens=20_000) for number in range(20)]
    model.script("contract", notes.contract("adds"))
    model.script("generator", counter.write_app(), *dear)
    model.script("evaluator", (notes.look() + counter.checks(c1_adds=counter.ADDS)).using(output_tokens=64_000))
    model.script("evaluator", notes.report().using(output_tokens=64_000))

    built = farm.build("--budget", "10", *settings("planner=false")).exited(0)

    costs = {phase["name"]: phase["cost_usd"] for phase in built.json["phases"]}
    assert built.run.state.results["build-1"].cut_short and len(notices(built, "wrap-up")) == 1
    assert 3 < costs["build-1"] <= 5 and costs["qa-1"] > 2.5
    assert built.json["cost_usd"] == pytest.approx(model.ledger_usd) and model.ledger_usd <= 10
