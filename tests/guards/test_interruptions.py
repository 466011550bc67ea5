"""One build that meets a revoked key, `farm stop` and a full disk, is resumed after each, and passes."""

import resource
from subprocess import DEVNULL, call
from types import SimpleNamespace

import pytest

from tests.guards.story import Story, settings
from tests.support import counter, notes
from tests.support.cli import docker, wait_until
from tests.support.model import say, write

NEW_KEY = "sk-made-up-and-renewed"
STUBBORN = "trap '' TERM INT; touch /tmp/stubborn; while true; do sleep 0.1; done"
WAITS = "touch /tmp/waiting; until test -e /tmp/go; do sleep 0.1; done"


def when_there_is(farm, path):
    def found():
        running = farm.containers()
        return running and call(["docker", "exec", running[0], "test", "-e", path], stderr=DEVNULL) == 0

    wait_until(found, 300)


@pytest.fixture(scope="module")
def run(new_farm):
    farm, model = new_farm()
    story, seen = Story(model), SimpleNamespace(model=model)
    model.script("contract", notes.contract("adds"))
    story.turn("write", counter.write_app())
    for number in range(7):
        story.turn(number, write(f"{number}.txt"))
    story.turn("tenth", write("tenth.txt"), look=lambda: setattr(model, "key", NEW_KEY))
    story.turn("stubborn", STUBBORN)
    story.turn("waits", WAITS)
    story.turn("end", say())
    model.script("evaluator", notes.look() + counter.checks(c1_adds=counter.ADDS), notes.report())

    seen.revoked = farm.build(*settings("planner=false"))
    seen.good_calls, seen.saved, id = len(model.requests), seen.revoked.files(), seen.revoked.json["id"]
    farm.environment["ANTHROPIC_API_KEY"] = NEW_KEY

    resumed = farm.start("resume", id, "--json")
    when_there_is(farm, "/tmp/stubborn")
    stopping = farm.start("stop", id)
    wait_until(lambda: seen.revoked.run.state.status == "stopped")
    seen.left_when_stopped = farm.containers()
    farm.finish(stopping)
    seen.stopped = farm.finish(resumed)

    resumed = farm.start("resume", id)
    when_there_is(farm, "/tmp/waiting")
    # To the controller this is a full disk: the journal's next line is cut short, and then nothing can be written.
    resource.prlimit(resumed.pid, resource.RLIMIT_FSIZE, (seen.revoked.run.journal_bytes + 20,) * 2)
    docker("exec", *farm.containers(), "touch", "/tmp/go")
    seen.full = farm.finish(resumed)
    seen.shown = farm("show", id, "--json")

    resumed = farm.start("resume", id, "--json")
    when_there_is(farm, "/tmp/waiting")  # the turn that could not be saved is done again
    docker("exec", *farm.containers(), "touch", "/tmp/go")
    seen.passed = farm.finish(resumed)
    return seen


def test_a_key_revoked_after_ten_calls_is_an_error_that_names_its_source_with_the_work_saved(run):
    assert run.good_calls == 10 and "tenth.txt" in run.saved
    assert "rejected the key in ANTHROPIC_API_KEY" in run.revoked.exited(4).json["reason"]
    assert f"farm resume {run.revoked.json['id']}" in run.revoked.json["hint"]


def test_an_agent_that_ignores_term_has_ceased_before_the_run_is_stopped(run):
    assert (run.stopped.exited(3).json["status"], run.left_when_stopped) == ("stopped", [])


def test_a_full_disk_is_a_clear_error_and_the_run_still_opens(run):
    assert "Make room under FARM_HOME" in run.full.exited(4).err and "Traceback" not in run.full.err
    assert run.shown.json["status"] == "error"


def test_after_all_that_the_run_passes_at_the_cost_that_the_provider_billed(run):
    assert run.passed.exited(0).json["status"] == "passed"
    assert run.passed.phases == ["contract", "build-1", "qa-1"]
    assert (run.passed.json["cost_usd"], run.passed.json["unsettled_usd"]) == (pytest.approx(run.model.ledger_usd), 0)
