"""Runs that start together in one home, each with a trouble of its own. Each ends alone, in its own way."""

from dataclasses import replace

import pytest

from tests.guards.story import notices, settings
from tests.support import counter
from tests.support.model import Error, bash, say, write

pytestmark = pytest.mark.slow

NEVER_READY = '[app]\nstart = "echo still warming up; sleep 600"\n'
GREEDY = '[app]\nstart = "true"\nbuild = "python3 -c \'bytes([1]) * (2 << 30)\'"\ndev = {idle = "sleep 600"}\n'
FILL_DISK = "for n in $(seq 12); do head -c 30M /dev/zero > $(mktemp); done; sleep 200"
SPOIL_TRANSCRIPT = "kill -STOP $PPID; echo spoilt | tee ~/conversation/projects/*/*.jsonl; kill -9 $PPID"
UNKNOWN_FIELD = "context_management: this gateway takes no such field"
# For each run, its generator's script and its settings.
RUNS = {
    "never ready": ([write("farm.toml", NEVER_READY), say()], ["rounds=1"]),
    "idle": ([say("All done, and every test passes."), say("Which colour would you like?")], []),
    "400": ([Error(400, UNKNOWN_FIELD, forever=True)], []),
    "529": ([Error(529, "Overloaded", forever=True)], ["gateway.patience_seconds=2"]),
    "stalls": ([replace(say(), then="stall")] * 30, ["gateway.silence_seconds=2"]),
    "refusals": ([replace(say(f"No ({number})."), stop_reason="refusal") for number in range(30)], []),
    "lost transcript": ([counter.write_app(), bash(SPOIL_TRANSCRIPT), write("more.txt"), say()], []),
    "memory": ([write("farm.toml", GREEDY), say()], ["sandbox.memory=1GiB"]),
    "disk": ([bash(FILL_DISK), bash(FILL_DISK)], ["sandbox.disk=300MiB"]),
    "no runtime": ([], ["sandbox.runtime=not-installed"]),
}


@pytest.fixture(scope="module")
def runs(new_farm, tmp_path_factory):
    home, started = tmp_path_factory.mktemp("home"), {}
    for name, (script, own) in RUNS.items():
        farm, model = new_farm(home=home)
        farm.environment["ANTHROPIC_BASE_URL"] += "/team/a"
        model.script("generator", *script)
        process = farm.start("build", "A counter", "--recipe", "solo", "--json", *settings("slots=10", *own))
        started[name] = farm, model, process
    finished = {}
    for name, (farm, model, process) in started.items():
        finished[name] = farm.finish(process, 900)
        finished[name].model = model
    assert farm.containers() == []
    return finished


def test_an_app_that_never_becomes_ready_fails_with_its_log(runs):
    assert "still warming up" in runs["never ready"].exited(1).json["verdict"]["stage"]["log"]


def test_a_container_that_cannot_start_is_an_error_with_the_engines_words(runs):
    assert "not-installed" in runs["no runtime"].exited(4).json["reason"]
    assert runs["no runtime"].model.requests == []


def test_an_agent_that_only_claims_success_or_asks_questions_fails_at_once(runs):
    assert "No progress" in runs["idle"].exited(1).json["reason"]
    assert len(runs["idle"].model.requests) == 2


def test_a_gateway_that_refuses_a_field_ends_the_run_early_with_its_message(runs):
    run = runs["400"].exited(4)
    assert UNKNOWN_FIELD in run.json["reason"] and run.json["cost_usd"] == 0
    assert {request.path for request in run.model.requests} == {"/team/a/v1/messages?beta=true"}


def test_a_provider_that_stays_overloaded_is_an_error(runs):
    assert "answered 529: Overloaded" in runs["529"].exited(4).json["reason"]


def test_replies_that_keep_stalling_are_retried_a_bounded_number_of_times(runs):
    run = runs["stalls"].exited(4)
    assert "broke off" in run.json["reason"] and 1 < len(run.model.requests) <= 6


def test_a_model_that_keeps_refusing_is_an_error(runs):
    assert "stopped early 4 times" in runs["refusals"].exited(4).json["reason"]


def test_a_transcript_that_the_cli_cannot_load_is_handed_over(runs):
    assert "more.txt" in runs["lost transcript"].exited(0).files()
    assert len(notices(runs["lost transcript"], "handoff")) == 1


def test_a_build_that_needs_more_memory_names_the_limit_and_its_setting(runs):
    run = runs["memory"].exited(4).json
    assert "Out of memory" in run["reason"] and "1.0GiB" in run["reason"] and "sandbox.memory" in run["hint"]


def test_an_agent_that_goes_on_filling_the_disk_ends_its_run(runs):
    run = runs["disk"].exited(4).json
    assert "Out of disk" in run["reason"] and "300.0MiB" in run["reason"] and "sandbox.disk" in run["hint"]
