"""A crash can end the journal at any byte."""

import json
import random

import pytest

from farm.runs import events
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.results import Built
from farm.runs.run import Run
from farm.settings.model import Settings


def history(chance):
    """Calls overlap, some are never settled, and text has characters of every width."""
    yield events.Started(budget=150, versions={})
    open_calls = []
    for call in range(7):
        step = f"build-{call // 4}"
        if call % 4 == 0:
            yield events.StepStarted(step=step, role="generator")
        yield events.Reserved(call=call, step=step, role="generator", model="m", usd=chance.uniform(1, 2))
        open_calls.insert(chance.randint(0, len(open_calls)), call)
        while open_calls and chance.random() < 0.6:
            yield events.Settled(call=open_calls.pop(), usd=chance.random(), unsettled_usd=chance.choice([0, 0.5]))
        if chance.random() < 0.4:
            yield events.Notice(topic="note", text="".join(chance.choices('é计🌊\n\r\u2028"\\', k=8)))
        if call == 3:
            yield events.StepFinished(step=step, result=Built(checkpoint=0, changed=False))
    yield events.Ended(status="stopped", reason="Stopped.")


def added_up(content):
    """The cost and the unsettled sum, straight from the whole lines."""
    lines = [json.loads(line) for line in content.split(b"\n")[:-1]]
    settled = {line["call"]: line for line in lines if line["type"] == "settled"}
    unsettled = [line["usd"] for line in lines if line["type"] == "reserved" and line["call"] not in settled]
    return sum(s["usd"] for s in settled.values()), sum(unsettled) + sum(s["unsettled_usd"] for s in settled.values())


@pytest.mark.parametrize("seed", range(2))
def test_a_journal_cut_at_any_byte_opens_adds_up_and_can_be_continued(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("FARM_HOME", str(tmp_path))
    run, lock = create(Submission(Brief(prompt="A notes app", settings=Settings())))
    lock.close()
    for event in history(random.Random(seed)):
        run.append(event)
    whole = run.journal.read_bytes()

    with run.journal.open("r+b", buffering=0) as journal:
        for length in range(len(whole), -1, -1):
            journal.truncate(length)
            cut = Run(run.folder)
            assert (cut.state.cost_usd, cut.state.unsettled_usd) == pytest.approx(added_up(whole[:length]))
            assert cut.summary()["status"] == ("stopped" if length == len(whole) else "error")
            cut.notice("resumed", "after the cut")
            *kept, last, end = run.journal.read_bytes().split(b"\n")
            assert (kept, json.loads(last)["topic"], end) == (whole[:length].split(b"\n")[:-1], "resumed", b"")
            journal.seek(0)
            journal.write(whole[:length])
