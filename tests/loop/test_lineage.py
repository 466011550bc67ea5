"""Replays, forks, comparisons and calibration of one finished run."""

import shutil
from contextlib import closing

import pytest

from tests.support import counter, notes
from tests.support.cli import Farm, git
from tests.support.counter import ADDS, checks
from tests.support.model import Model, answer, bash, commit, say

TITLED = 'page.goto("/")\nexpect(page).to_have_title("Counter", timeout=500)'
ROWS = 'psql "$DATABASE_URL" -qc "create table kept as select 7 as n"'


@pytest.fixture(scope="module")
def original(tmp_path_factory, built_images):
    with closing(Model()) as model:
        model.script("contract", notes.contract("Add adds one", "The title is Counter"))
        model.script("generator", counter.write_app() + bash(ROWS), commit("Count"))
        model.script("generator", bash("echo before $npm_config_before; date +%N > random.txt") + commit("Roll"), say())
        model.script("evaluator", notes.look() + checks(c1_adds=ADDS, c2_title=TITLED), notes.report())
        farm = Farm(tmp_path_factory.mktemp("original"), model)
        return farm.build("--name", "first", "--set", "planner=false", "--set", "backend=false").exited(0)


@pytest.fixture
def parent(original, farm):
    return shutil.copytree(original.run.folder, farm.home / "runs" / original.json["id"])


def test_a_replay_needs_no_key_and_reports_what_differs(farm, model, parent, original):
    del farm.environment["ANTHROPIC_API_KEY"]

    replayed = farm("replay", "first", "--json").exited(0)

    differences = replayed.json["differences"]
    assert (differences["files"], differences["verdicts"]) == (["random.txt"], [])
    date = f"{original.run.state.last_at:%Y-%m-%dT%H:%M}"
    assert f"in build-1 at turn 3: a tool answered `before {date}" in differences["drift"]
    assert replayed.json["cost_usd"] == 0 and model.requests == []
    turns = [[(c.step, c.turn) for c in run.run.state.checkpoints] for run in (original, replayed)]
    assert turns[0] == turns[1]


def test_a_replay_with_another_verdict_exits_1(farm, parent):
    recording = parent / "recordings/generator.jsonl"
    recording.write_text(recording.read_text().replace("count + 1", "count + 2"))

    replayed = farm("replay", "first", "--json").exited(1)

    changed = {"phase": "qa-1", "subject": "C1", "recorded": "passed", "replayed": "failed"}
    assert changed in replayed.json["differences"]["verdicts"]
    assert "server.py" in replayed.json["differences"]["files"]


def test_a_fork_has_its_parents_state_is_guarded_by_its_checks_and_outlives_it(farm, model, parent):
    retired = [{"id": "C2", "text": "The request renames it"}]
    model.script("contract", answer(criteria=[{"text": "The title is Tally", "must": True}], retired=retired))
    rename = f"sed -i s/Counter/Tally/ index.html; {counter.BREAK_ADDING}"
    model.script(
        "generator",
        bash(f'{rename}; git log --format=%s; psql "$DATABASE_URL" -Atc "select n * 6 from kept"'),
        say("Renamed."),
    )
    model.script("evaluator", notes.look() + checks("test_more.py", c3_title=TITLED.replace("Counter", "Tally")))
    model.script("evaluator", notes.report(causes={"C1": "It adds two"}))
    model.script("generator", bash(counter.MEND_ADDING) + commit("Rename"), say("Mended."))
    model.script("evaluator", notes.look(), notes.report())

    started = farm("fork", "first", "Call it Tally", "--budget", "60", "--out", "app", "--detach").exited(0)
    farm("rm", "first").exited(0)
    farm("wait", fork := started.out.strip()).exited(0)

    shown = farm("show", fork, "--json")
    assert shown.statuses == {"C1": "passed", "C3": "passed"} and shown.json["retired"][0]["id"] == "C2"
    assert shown.run.state.verdicts[0].reason == "Failed: C1."
    assert (shown.json["budget_usd"], shown.json["cost_usd"]) == (60, pytest.approx(model.ledger_usd))
    first, second = model.seen("generator")[:2]
    assert "Call it Tally" in first.new and "random.txt" in str(first.body["messages"][:-1])
    assert "Roll\nCount\nStart\n42" in second.new
    assert (
        not model.seen("planner")
        and b"test_c2" not in shown.run.checks(shown.run.state.best)["test_counter.py"].content
    )
    assert {"Count", "Roll", "Rename"} <= set(git(farm.folder / "app", "log", "--format=%s").splitlines())


@pytest.mark.slow
def test_runs_are_compared_on_one_yardstick_and_grouped_by_their_settings(farm, model, parent):
    model.script("generator", say("It is finished already."))
    model.script("evaluator", notes.look(), notes.report(score=7))
    farm("fork", "first", "--name", "second", "--set", "effort=high").exited(0)
    plain = farm("compare", "first", "second").exited(0).out.splitlines()
    assert plain[1].split() == ["effort", "medium", "high"] and "weighted score   8.0" in "\n".join(plain)

    def judge(request):
        return notes.look() + checks(u1_adds=ADDS) if "# Criteria" in request.new else notes.report(score=9)

    judge.forever = True
    model.script("evaluator", judge)
    (farm.folder / "criteria.md").write_text("- Add adds one\n")
    compared = farm("compare", "first", "second", "--criteria", "criteria.md", "--json").exited(0)

    assert [(run["passed"], run["criteria"], run["score"]) for run in compared.json["runs"]] == [(1, 1, 9)] * 2
    groups = compared.json["groups"]
    assert [(group["settings"], group["count"]) for group in groups] == [({"effort": e}, 1) for e in ("medium", "high")]
    assert groups[0]["score"] == {"mean": 9, "min": 9, "max": 9}
    paid = model.ledger_usd
    assert "1 (1 to 1)" in farm("compare", "first", "second", "--criteria", "criteria.md").exited(0).out
    assert model.ledger_usd == paid


@pytest.mark.slow
def test_calibration_counts_agreement_missed_defects_and_false_alarms(farm, model, parent):
    assert "No verdict is marked" in farm("calibrate").exited(2).err
    assert "It judged: C1, C2" in farm("mark", "first", "C9", "failed").exited(2).err
    for mark in (("c1", "failed"), ("C2", "passed"), ("visual_design", "3", "--reason", "It has no style")):
        farm("mark", "first", *mark).exited(0)
    model.script("evaluator", notes.look() + checks(c1_adds=ADDS, c2_title=TITLED.replace("Counter", "Other")))
    model.script("evaluator", notes.report(score=4, causes={"C2": "Wrong title"}))

    measured = farm("calibrate", "--json").exited(0).json

    assert [row["outcome"] for row in measured["marks"]] == ["missed defect", "false alarm", "agrees"]
    assert (measured["agreed"], measured["missed_defects"], measured["false_alarms"]) == (1, 1, 1)
    (farm.folder / "examples.md").write_text(farm("calibrate", "--examples").exited(0).out)
    settings = farm("build", "--dry-run", "--json", "--set", "rubric.examples=examples.md").exited(0).json
    assert settings["rubric"]["examples"][2].endswith("the right answer is visual_design 3. It has no style")
