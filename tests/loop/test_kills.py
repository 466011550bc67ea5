"""Whenever the controller is killed, a resume ends where an unbroken run does."""

import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing

import pytest

from farm.runs.run import Run
from tests.support import counter, notes
from tests.support.cli import Farm, wait_until
from tests.support.model import Model, bash, commit, say

pytestmark = pytest.mark.slow

PHASES = ["plan", "contract", "build-1", "qa-1", "build-2", "qa-2"]
KILLS_A_PHASE = 4


def step(name):
    """Done twice, it would leave two lines and two rows."""
    sql = f"create table if not exists steps (id serial, name text); insert into steps (name) values ('{name}')"
    return bash(f'echo {name} >> steps.txt && psql "$DATABASE_URL" -qc "{sql}"')


def script(model):
    """The last reply of each phase ends in a text that names it."""
    model.script("planner", say("# Counter") + say("end of plan"))
    model.script("contract", notes.contract("Add adds one") + say("end of contract"))
    model.script("generator", counter.write_app() + bash(counter.BREAK_ADDING) + step("a"), commit("Count"), step("b"))
    model.script("generator", step("c") + commit("More"), say("end of build-1"))
    model.script("evaluator", notes.look() + counter.checks(c1_adds=counter.ADDS))
    model.script("evaluator", notes.report(causes={"C1": "It adds two"}) + say("end of qa-1"))
    model.script("generator", bash(counter.MEND_ADDING) + step("d"), commit("Mend"), step("e"), say("end of build-2"))
    model.script("evaluator", notes.look(), notes.report() + say("end of qa-2"))


def hold_last_replies(model):
    gates, answer = defaultdict(threading.Event), model.next_entry

    def gated(request):
        entry = answer(request)
        if (text := getattr(entry, "blocks", [{}])[-1].get("text", "")).startswith("end of "):
            gates[text.removeprefix("end of ")].wait(600)
        return entry

    model.next_entry = gated
    return gates


def outcome(finished):
    replies = {path.name: len(path.read_bytes().splitlines()) for path in finished.run.recordings.iterdir()}
    return finished.json["checkpoints"][-1]["tree"], finished.files(part="db"), finished.statuses, replies


def test_a_run_killed_again_and_again_in_every_phase_ends_as_an_unbroken_one(farm, model, tmp_path):
    with closing(Model()) as calm_model:
        script(calm_model)
        unbroken = Farm(tmp_path / "calm", calm_model).build("--set", "backend=false").exited(0)
    seconds = {phase["name"]: phase["seconds"] for phase in unbroken.json["phases"]}
    assert unbroken.files()["steps.txt"] == b"a\nb\nc\nd\ne\n"

    script(model)
    gates, chance, kills = hold_last_replies(model), random.Random(4), Counter()
    process = farm.start("build", "A notes app", "--name", "hit", "--json", "--set", "backend=false")
    run = Run(wait_until(lambda: list(farm.home.glob("runs/[!.]*")))[0])

    def is_in(phase):
        run.catch_up()
        assert process.poll() is None, farm.finish(process).err
        return run.journal_bytes > resumed_at and run.state.phase and run.state.phase.name == phase

    resumed_at = 0
    for phase in PHASES:
        for number in range(KILLS_A_PHASE):
            wait_until(lambda: is_in(phase), 400)  # noqa: B023
            if number == KILLS_A_PHASE - 1:
                gates[phase].set()
            time.sleep(chance.uniform(0, seconds[phase]))
            process.kill()
            process.wait()
            run.catch_up()
            if run.state.status == "running":
                kills[phase] += 1
            if kills.total() == 1:
                assert farm("ls", "--json").json[0]["reason"] == "Its controller died."
                farm("wait", "hit").exited(4)
            resumed_at, process = run.journal_bytes, farm.start("resume", "hit", "--json")
    resumed = farm.finish(process).exited(0)

    assert kills.total() >= 20 and list(kills) == PHASES
    assert outcome(resumed) == outcome(unbroken)
    assert resumed.json["cost_usd"] <= model.ledger_usd
    assert farm.containers() == []
