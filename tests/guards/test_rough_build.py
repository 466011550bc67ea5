"""One `solo` build in which all that can be survived goes wrong."""

import json
from dataclasses import replace
from threading import Thread

import pytest

from farm.gateway.recording import read_exchanges
from tests.guards.story import Story, notices, settings
from tests.support import counter
from tests.support.cli import docker, wait_until
from tests.support.model import Error, Raw, bash, call, commit, say, write

NOISE = "from PIL import Image; import os; Image.frombytes('RGB', (1000, 1000), os.urandom(3000000)).save('/tmp/a.png')"
OVERLOADED = b'HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {"type": "error", "error": {}}\n\n'
AWAIT_APP = "until curl -fs localhost:8000 | grep title; do sleep 0.2; done"
SERVICES = "cat ~/services/server.pid; head -1 ~/postgres/postmaster.pid"
FILL_DISK = "mkdir /tmp/junk; for n in $(seq 12); do head -c 30M /dev/zero > /tmp/junk/$n; done; sleep 200; echo lived"


def cut(reply, sent_events=2):
    return replace(reply, then="cut", sent_events=sent_events)


def provider_faults(story):
    story.turn("overloaded", Error(529))
    story.turn("limited", Error(429, headers={"retry-after": "1"}))
    story.turn("stalled", replace(say(), then="stall"))
    story.turn("error event", Raw(OVERLOADED))
    story.turn("cut", cut(say()))
    story.turn("retried", "echo retried")
    story.turn("cut after a call", cut(bash("echo once >> ran.txt") + bash("echo never >> ran.txt"), 6))
    story.turn("cut after text", cut(say("Next,") + bash("echo never >> ran.txt"), 4))
    story.turn("ran", "cat ran.txt")


def tool_faults(story, farm):
    def go_when_reported():
        wait_until(lambda: "Out of memory" in (farm.folder / "output-0.err").read_text())
        docker("exec", *farm.containers(), "touch", "/tmp/go")

    story.turn("draw", f'/opt/farm/venv/bin/python -c "{NOISE}"; stat -c %s /tmp/a.png')
    story.turn("image", call("Read", file_path="/tmp/a.png"))
    story.turn("unknown event", """echo '{"type": "novelty"}' > /proc/$PPID/fd/1 && echo emitted""")
    story.turn("silent", "sleep 3; echo awake")
    story.turn("hangs", call("Bash", command="sleep 500", timeout=1000))
    story.turn("prints", "yes")
    story.turn("writes", "yes > /tmp/yes; stat -c 'size %s' /tmp/yes; rm /tmp/yes")
    story.turn("memory", "python3 -c 'b\"x\" * (2 << 30)'; echo exit $?")
    story.turn("told", "until test -e /tmp/go; do sleep 0.1; done", look=Thread(target=go_when_reported).start)
    story.turn("disk", FILL_DISK)
    story.turn("clean up", "rm -r /tmp/junk")


def process_faults(story, farm):
    story.turn("services", f"{AWAIT_APP} > /dev/null; {SERVICES}")
    story.turn("end the CLI", "(trap '' TERM; exec setsid sleep 777) > /dev/null 2>&1 & kill -9 $PPID")
    story.turn("processes", "ps -eo args")
    story.turn("end the link", "kill -9 $(ps -o ppid= $(ps -o ppid= $PPID)); sleep 60")
    story.turn("services again", f"sleep 1; {SERVICES}")
    table = """psql "$DATABASE_URL" -c "select 'kept' as note into t" """
    story.turn("saved", bash(f"{table}; echo $HOSTNAME > host.txt") + commit("Add a table"))
    story.turn("unsaved", write("unsaved.txt"))
    remove = Thread(target=lambda: docker("rm", "-f", *farm.containers()))
    story.turn("removed", write("after.txt") + bash("test $HOSTNAME != $(cat host.txt) || sleep 200"), remove.start)
    story.turn("restored", """ls; psql "$DATABASE_URL" -c 'table t'""")


@pytest.fixture(scope="module")
def build(new_farm):
    farm, model = new_farm()
    story = Story(model)
    story.turn("write", counter.write_app() + bash(AWAIT_APP))
    provider_faults(story)
    tool_faults(story, farm)
    process_faults(story, farm)
    story.reject(Error(400, "tool_use ids were found without tool_result blocks"))
    story.turn("handed over", write("second.txt"))
    story.reject(too_long := Error(400, "prompt is too long: 1000001 tokens > 1000000 maximum", forever=True))
    model.script("compaction", too_long)
    story.turn("background", "sleep 888 > /dev/null 2>&1 &")
    story.turn("end", say())
    limits = settings("gateway.silence_seconds=2", "sandbox.memory=900MiB", "sandbox.disk=300MiB")
    story.finished = farm.solo(*limits).exited(0)
    story.farm = farm
    return story


def test_the_build_ends_well_in_one_round_at_the_cost_that_the_provider_billed(build):
    assert build.finished.phases == ["build-1", "stage-1"] and not build.model.scripts["generator"]
    assert build.finished.json["cost_usd"] == pytest.approx(build.model.ledger_usd)
    assert build.farm.containers() == []


def test_the_services_follow_a_new_farm_toml(build):
    assert "<title>Counter</title>" in build["write"]


def test_a_busy_provider_is_waited_for_and_broken_replies_are_asked_for_again(build):
    assert "retried" in build["retried"] and len(notices(build.finished, "wait")) == 2


def test_a_call_in_a_reply_that_broke_off_runs_once_and_is_recorded_or_not_at_all(build):
    replies = json.dumps([e.reply for e, _ in read_exchanges(build.finished.run.recordings / "generator.jsonl")])
    assert build.finished.files()["ran.txt"] == b"once\n"
    assert (replies.count("echo once"), replies.count("echo never")) == (1, 0)


def test_a_3_mb_image_reaches_the_model(build):
    assert int(build["draw"].split()[0]) > 3_000_000
    assert '"type": "image"' in json.dumps([request.body for request in build.model.requests[:20]])


def test_an_event_of_an_unknown_type_from_the_cli_is_passed_over(build):
    assert "emitted" in build["unknown event"] and "Carry on" not in build["unknown event"]


def test_a_silent_command_is_left_alone_up_to_its_own_time_out(build):
    assert "awake" in build["silent"] and "timed out" in build["hangs"]


def test_endless_output_and_an_endless_file_are_capped(build):
    assert len(build["prints"]) < 50_000 and f"size {150 << 20}" in build["writes"]


def test_a_child_that_runs_out_of_memory_is_reported_to_the_user_and_the_agent(build):
    assert "exit 137" in build["memory"] and "Out of memory" in build["memory"] + build["told"]
    assert notices(build.finished, "memory") == [
        "Out of memory: a process was killed at the limit of 900.0MiB. The setting is sandbox.memory."
    ]


def test_a_command_that_fills_the_disk_is_ended_and_the_agent_may_clean_up(build):
    assert "Out of disk" in build["disk"] and "lived" not in build["disk"]
    assert "300.0MiB" in notices(build.finished, "disk")[0] and "sandbox.disk" in notices(build.finished, "disk")[0]


def test_a_conversation_outlives_its_cli_and_what_it_left_running_does_not(build):
    assert "Carry on" in build["end the CLI"]
    assert "server.py" in build["processes"] and "sleep 777" not in build["processes"]


def test_a_conversation_outlives_its_link_and_the_services_are_not_disturbed(build):
    assert "Carry on" in build["end the link"]
    assert build["services again"].split()[:2] == build["services"].split()[:2]


def test_a_removed_sandbox_is_restored_and_no_reply_is_paid_for_twice(build):
    assert all(name in build["restored"] for name in ("unsaved.txt", "after.txt", "kept"))
    assert len(notices(build.finished, "recovery")) == 1
    assert sum("created successfully at: /app/unsaved.txt" in request.new for request in build.model.requests) == 1


def test_a_history_that_is_rejected_or_too_long_to_compact_is_handed_over(build):
    unpaired, too_long = notices(build.finished, "handoff")
    assert "without tool_result" in unpaired and "too long" in too_long
    assert "after.txt" in build["restored, handed over"] and "Add a table" in build["restored, handed over"]
    assert "second.txt" in build.finished.files()
