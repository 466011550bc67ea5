"""`farm build`, from a prompt to a repository."""

import shutil

import pytest

from tests.handoff.runs import commit_by_hand
from tests.support import counter, notes
from tests.support.cli import git
from tests.support.model import bash, browser, commit, say

ADD_IN_BROWSER = """
page.get_by_label("Title").fill("From the browser")
page.get_by_role("button", name="Add").click()
expect(page.get_by_role("listitem")).to_have_count(1)
"""


def test_a_failed_round_is_repaired_and_passes(farm, model):
    model.script("planner", say("# Jot\n\nNotes that stay."))
    model.script("contract", notes.contract())
    model.script("generator", notes.write_app() + bash(notes.BREAK_SAVING), commit("Add notes"), say())
    model.script("evaluator", notes.look() + notes.write_checks(), bash("checks"))
    model.script("evaluator", notes.report(causes={"C1": "notes.py never adds the row"}))
    model.script(
        "generator",
        bash(f"{notes.MEND_SAVING} && app restart && app qa c1"),
        browser(ADD_IN_BROWSER) + bash("""psql "$DATABASE_URL" -Atc "select 'row: ' || title from notes" """),
        commit("Save notes"),
        say(),
    )
    model.script("evaluator", notes.look(), notes.report())

    built = farm.build("--out", "app", "--set", "rounds=2").exited(0)

    assert (built.json["status"], built.statuses) == ("passed", {"C1": "passed"})
    assert built.phases == ["plan", "contract", "build-1", "qa-1", "build-2", "qa-2"]
    assert [verdict.outcome for verdict in built.run.state.verdicts] == ["failed", "passed"]
    assert built.json["cost_usd"] == pytest.approx(model.ledger_usd)

    generator, evaluator = model.seen("generator"), model.seen("evaluator")
    assert "Notes that stay." in generator[0].new and "C1 (must): A note is saved" in generator[0].new
    assert "POST /api/notes {title}" in evaluator[0].new and 'heading "Notes"' in evaluator[0].new
    assert "0 of 1 checks passed" in evaluator[2].new
    assert "notes.py never adds the row" in generator[3].new and "test_c1_a_note_is_saved" in generator[3].new
    assert "1 of 1 checks passed" in generator[4].new
    assert "row: From the browser" in generator[5].new
    assert "1 of 1 pass" in evaluator[3].new and "+    db.add(Note" in evaluator[3].new
    assert b"From the browser" in b"".join(built.files(part="db").values())

    evidence = {path.suffix for path in built.run.evidence("qa-1").glob("test_notes-*")}
    assert evidence == {".jpg", ".zip", ".log"}

    history = git(farm.folder / "app", "log", "--reverse", "--format=%s").splitlines()
    assert history[:4] == ["Start from the scaffold", "Add the product spec", "Add notes", "Save notes"]
    assert git(farm.folder / "app", "status", "--porcelain") == ""
    assert farm.containers() == []


def test_a_change_to_a_repository_starts_on_its_migrated_database(farm, model):
    app = shutil.copytree(counter.SOURCE, farm.folder / "app")
    with (app / "farm.toml").open("a") as manifest:
        manifest.write("migrate = 'psql $DATABASE_URL -c \"create table seeded as select 6 * 7 as answer\"'\n")
    git(app, "init", "-q")
    commit_by_hand(app)
    model.script("generator", bash("psql $DATABASE_URL -Atc 'table seeded' > answer.txt"), say())

    changed = farm.build("--from", app, "--recipe", "solo").exited(0)

    assert changed.files()["answer.txt"] == b"42\n"
