"""Rounds of judging: what earns a pass, what is kept, and when the run gives up."""

import json

import pytest

from tests.support import counter, notes
from tests.support.counter import ADDS, BREAK_ADDING, MEND_ADDING, checks
from tests.support.model import answer, bash, say

NO_PLAN = ("--set", "planner=false")
CAUSE = {"C1": "server.py adds two"}


def test_claims_without_evidence_never_pass(farm, model):
    praise = notes.report(
        10,
        summary="Everything passed.",
        taste=[{"id": "U2", "passed": True, "screenshot": "shot-1.png", "reason": "Fine"}],
    )
    model.script("evaluator", praise, praise)
    model.script("evaluator", say("All criteria passed."), say("They did."), say("Really."), say("Truly."))

    judged = counter.evaluate(farm, model, ["adds", "looks good"], taste=["U2"]).exited(4)

    assert judged.json["status"] == "error" and "Unchecked: U1, U2" in judged.json["reason"]
    assert judged.statuses == {"U1": "unchecked", "U2": "unchecked"}
    assert judged.phases == ["contract", "qa-1", "qa-1-2"]


def test_a_fresh_evaluator_finishes_half_a_job_without_a_repair_round(farm, model):
    model.script("contract", notes.contract("adds", "shows a title"))
    model.script("generator", counter.write_app(), say())
    model.script("evaluator", notes.look() + checks(c1_adds=ADDS), notes.report(), notes.report())
    title = checks("test_more.py", c2_title='page.goto("/")\nexpect(page).to_have_title("Counter")')
    model.script("evaluator", notes.look() + title, notes.report())

    built = farm.build(*NO_PLAN).exited(0)

    assert built.phases == ["contract", "build-1", "qa-1", "qa-1-2"]
    assert "C2 has no check" in model.seen("evaluator")[2].new
    assert "Write checks for C2" in model.seen("evaluator")[3].new


def test_a_blocking_defect_fails_the_round_and_the_generator_cannot_edit_it_away(farm, model):
    throws = checks(c1_adds=ADDS, d1_throw='press(page, "Throw")\nexpect(page).to_have_title("Counter")')
    defect = {"id": "D1", "title": "Throw throws", "severity": "blocking", "cause": "index.html:7"}
    model.script("contract", notes.contract("adds"))
    model.script("generator", counter.write_app(), say())
    model.script("evaluator", notes.look() + throws, notes.report(defects=[defect]))
    model.script(
        "generator", bash("ls /checks && echo > /checks/test_counter.py && echo '# tidied' >> server.py"), say()
    )
    model.script("evaluator", notes.look(), notes.report(9))
    model.script("generator", bash("sed -i 's/missing()//' index.html"), say())
    model.script("evaluator", notes.look(), notes.report())

    built = farm.build(*NO_PLAN, "--set", "rounds=3").exited(0)

    assert [verdict.defects[0].status for verdict in built.run.state.verdicts] == ["open", "open", "fixed"]
    assert "D1 (blocking defect): Throw throws\nindex.html:7" in model.seen("generator")[2].new
    assert "test_counter.py" in model.seen("generator")[3].new


@pytest.mark.slow
def test_a_mended_check_must_fail_on_the_old_version_or_is_reported_as_amended(farm, model):
    model.script("contract", notes.contract("adds one", "adds one again"))
    model.script("generator", counter.write_app() + bash(BREAK_ADDING), say())
    model.script(
        "evaluator", notes.look() + checks(c1_adds=ADDS, c2_adds=ADDS), notes.report(causes=CAUSE | {"C2": "too"})
    )
    rename = "sed -i 's/output/samp/g; s/[.]value/.textContent/' index.html"
    model.script("generator", bash(f"{MEND_ADDING} && {rename}"), say())
    mended = checks(
        c1_adds=ADDS.replace("output", "samp"),
        c2_adds='page.goto("/")\nexpect(page).to_have_title("Counter")',
    )
    reasons = [{"id": "C1", "text": "The element changed"}, {"id": "C2", "text": "Too strict"}]
    model.script("evaluator", notes.look() + mended, notes.report(amended=reasons))

    built = farm.build(*NO_PLAN).exited(0)

    assert [finding["amended"] for finding in built.json["verdict"]["findings"]] == ["", "Too strict"]
    assert "C2 passed, amended" in built.err


@pytest.mark.slow
def test_rounds_that_stop_improving_end_the_run_with_the_best_checkpoint(farm, model):
    model.script("contract", notes.contract("adds"))
    model.script("generator", counter.write_app(), say())
    model.script("evaluator", notes.look() + checks(c1_adds=ADDS), notes.report(6))
    model.script("generator", bash("echo '# second' >> server.py"), say())
    model.script("evaluator", notes.look(), notes.report(5))
    model.script("generator", bash("echo 'raise SystemExit(1)' > server.py"), say())

    built = farm.build(*NO_PLAN, "--out", "app").exited(1)

    assert "no improvement" in built.json["reason"] and "functionality (6, needs 7)" in built.json["reason"]
    assert built.json["result"] == built.run.state.verdicts[0].checkpoint
    assert (farm.folder / "app/server.py").read_text() == (counter.SOURCE / "server.py").read_text()

    model.script("contract", answer(criteria=[]))
    model.script("evaluator", notes.look() + checks(u1_adds=ADDS), notes.report())
    again = farm("eval", f"{built.json['id']}@{built.json['result']}", "--json").exited(0)
    assert [(criterion["text"], criterion["status"]) for criterion in again.json["criteria"]] == [("adds", "passed")]


def test_a_plain_vite_app_is_judged_against_criteria_from_a_prompt(farm, model):
    (app := farm.folder / "my app").mkdir()
    (app / "package.json").write_text(json.dumps({"devDependencies": {"vite": "^8"}}))
    (app / "index.html").write_text("<h1></h1><script type=module>document.querySelector('h1').append('Hi')</script>")
    (app / "farm.toml").write_text(
        '[app]\ninstall = "npm install"\nbuild = "npx vite build"\nstart = "npx vite preview --port $PORT"\n'
    )
    before = {path: path.read_bytes() for path in app.iterdir()}
    model.script("contract", notes.contract("greets"))
    greets = checks(c1_greets='page.goto("/")\nexpect(page.get_by_role("heading")).to_have_text("Hi")')
    model.script("evaluator", notes.look() + greets, notes.report())

    judged = farm("eval", app, "A page that greets", "--json").exited(0)

    assert judged.statuses == {"C1": "passed"}
    assert "A page that greets" in model.seen("contract")[0].new
    assert {path: path.read_bytes() for path in app.iterdir()} == before
