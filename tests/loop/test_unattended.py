"""Runs as a shell script drives them: detached, queued, steered, limited, stopped and resumed."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest

from tests.support import counter
from tests.support.cli import docker, wait_until
from tests.support.model import bash, say, write

SOLO = ("--recipe", "solo", "--set", "backend=false")
WAIT_FOR_GO = bash("until [ -e /tmp/go ]; do sleep 0.1; done")


def go(farm):
    docker("exec", "-u", "agent", farm.containers()[0], "touch", "/tmp/go")


def test_a_detached_run_is_steered_stopped_and_resumed_and_still_delivers(farm, model):
    model.script("generator", counter.write_app(), WAIT_FOR_GO, bash("touch blue.txt; trap '' TERM; sleep 600"))
    hook = 'on_end=cat > "ended-$FARM_RUN_STATUS.json"'
    submit = ("build", "A counter", *SOLO, "--name", "night", "--out", "my app", "--set", hook, "--detach")
    id = farm(*submit).exited(0).out.strip()
    assert farm(*submit).exited(0).out.strip() == id
    wait_until(lambda: len(model.seen("generator")) == 2)
    farm("wait", "night", "--timeout", "0.1").exited(124)
    assert "is running" in farm("resume", "night").exited(2).err

    farm("steer", "night", "Make it $(blue)").exited(0)
    time.sleep(1)
    go(farm)
    wait_until(
        lambda: subprocess.run(["docker", "exec", farm.containers()[0], "test", "-e", "/app/blue.txt"]).returncode == 0
    )
    assert "Make it $(blue)" in model.seen("generator")[2].new
    assert farm("stop", "night").exited(0).out == f"{id} stopped\n" and farm.containers() == []
    farm("wait", "night").exited(3)
    assert not (farm.folder / "my app").exists()

    with (farm.home / "runs" / id / "journal.jsonl").open("a") as journal:
        journal.write('{"type": "reserved", "ca')
    assert "was fixed when the run was made" in farm("resume", "night", "--set", "rounds=9").exited(2).err
    model.script("generator", say())
    farm("resume", "night", "--detach").exited(0)
    assert farm("wait", "night", "--json").exited(0).json[0]["cost_usd"] == pytest.approx(model.ledger_usd)

    assert "server.py" in str(model.seen("generator")[-1].body["messages"]), "the same conversation goes on"
    assert (farm.folder / "my app/blue.txt").exists()
    ended = farm.folder / "ended-built.json"
    assert json.loads(wait_until(lambda: ended.exists() and ended.read_text()))["id"] == id
    events = [json.loads(line) for line in farm("logs", "night", "--json").out.splitlines()]
    assert [(e["role"], e["text"]) for e in events if e["type"] == "steered"] == [("generator", "Make it $(blue)")]
    paid = model.ledger_usd
    assert farm(*submit[:-1]).exited(0).out.strip() == id and farm("resume", "night").exited(0)
    assert model.ledger_usd == paid and "has ended" in farm("steer", "night", "More").exited(2).err


def test_runs_queue_for_slots_and_share_a_groups_ceiling(farm, model):
    model.script("generator", WAIT_FOR_GO.using(output_tokens=60_000), counter.write_app(), say())
    group = ("--budget", "3", "--set", "slots=1", "--set", "group.budget=3", "--detach")
    submitted = [farm("build", name, *SOLO, "--name", name, *group).exited(0) for name in ("one", "two", "three")]
    assert ["queue" in finished.err for finished in submitted] == [False, True, True]
    assert "number 2 in the queue" in submitted[2].err
    wait_until(lambda: model.seen("generator"))
    assert [run["status"] for run in farm("ls", "--json").json] == ["running", "queued", "queued"]

    farm("stop", "three").exited(0)
    model.script("generator", bash("true").using(output_tokens=60_000))
    go(farm)
    runs = farm("wait", "one", "two", "three", "--json").exited(3).json

    assert [run["status"] for run in runs] == ["built", "stopped", "stopped"]
    assert runs[1]["budget_usd"] == pytest.approx(3 - runs[0]["cost_usd"]) and runs[2]["cost_usd"] == 0
    assert sum(run["cost_usd"] for run in runs) == pytest.approx(model.ledger_usd) and model.ledger_usd <= 3


def test_signals_stop_a_run_after_a_checkpoint_and_sleep_uses_no_time(farm, model):
    model.script("generator", *(bash(f"touch {name}.txt; sleep 600") for name in ("int", "term", "limit")))
    command, code = ("build", "A counter", *SOLO, "--name", "run", "--json"), {"int": 130, "term": 3}

    def has_written(name):
        found = farm.containers()
        return found and subprocess.run(["docker", "exec", found[0], "test", "-e", f"/app/{name}.txt"]).returncode == 0

    for name, number in (("int", signal.SIGINT), ("term", signal.SIGTERM)):
        process = farm.start(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_until(lambda: has_written(name))  # noqa: B023
        if name == "term":
            process.send_signal(signal.SIGSTOP)
            time.sleep(11)
            process.send_signal(signal.SIGCONT)
            wait_until(lambda: "slept for" in process.stem.with_suffix(".err").read_text())  # noqa: B023
        process.send_signal(number)
        stopped = farm.finish(process).exited(code[name])
        assert stopped.json["status"] == "stopped" and f"{name}.txt" in stopped.files() and farm.containers() == []
        command = ("resume", "run", "--json")
    state = stopped.run.state
    assert state.seconds < (state.last_at - stopped.run.brief.created).total_seconds() - 10

    limited = farm(*command, "--set", f"time_limit={state.seconds + 2:.0f}s").exited(3)
    assert "time limit" in limited.json["reason"] and "--set time_limit=" in limited.json["hint"]


def test_a_terminal_shows_live_progress_and_no_control_characters_of_a_model(farm, model):
    model.script("generator", say("\x1b]0;title\x07 hello") + write("frontend/a.txt") + bash("sleep 1"), say())
    ours, theirs = pty.openpty()
    environment = farm.environment | {"TERM": "xterm", "COLUMNS": "120"}
    command = [*farm.command, "build", "A page", *SOLO]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment, cwd=farm.folder)
    os.close(theirs)
    process.stdout.close()  # a reader that has left does not end the run
    shown = b""
    with pytest.raises(OSError):  # a terminal's way to say that the program has ended
        while True:
            shown += os.read(ours, 65536)

    assert process.wait() == 0
    assert b"of $150" in shown and b"sleep 1" in shown and b"TOKENS IN" in shown and b"\x1b]0;" not in shown
    assert "]0;title hello" in (logs := farm("logs", farm("ls", "--json").json[0]["id"]).out) and "\x1b" not in logs
