"""The proof and the way back, in containers, on an app that is not on the scaffold."""

import pytest

from farm.runs.results import Proof
from tests.handoff.runs import commit_by_hand, everything_in, subjects
from tests.support import counter, notes
from tests.support.cli import git
from tests.support.model import answer, bash, commit, say, write

pytestmark = pytest.mark.slow

TITLE = 'page.goto("/")\nexpect(page.locator("output")).to_have_text("{}", timeout=1500)'


def test_a_failed_proof_is_mended_and_the_delivered_repository_is_continued(farm, model):
    app, settings = farm.folder / "app", ("--set", "proof=true", "--set", "planner=false")
    needs_an_ignored_file = bash("""echo 'test = "cat fixture.log"' >> farm.toml && touch fixture.log""")
    criteria = [{"text": "Add adds one", "must": True}, {"text": "It starts at 0", "must": True}]
    model.script("contract", answer(criteria=[*criteria, {"text": "It starts at 7", "must": False}]))
    model.script("generator", counter.write_app() + needs_an_ignored_file + commit("Add a counter"), say())
    checks = counter.checks(c1=counter.ADDS, c2=TITLE.format(0), c3=TITLE.format(7))
    model.script("evaluator", notes.look() + checks, notes.report(causes={"C3": "It starts at 0"}))
    model.script("generator", bash("sed -i s/fixture.log/index.html/ farm.toml") + commit("Mend the test"), say())
    model.script("evaluator", notes.look(), notes.report(causes={"C3": "It starts at 0"}))

    built = farm.build("--out", app, *settings).exited(0)

    failed, mended = built.run.state.all(Proof)
    assert failed.failure.name == "test" and "fixture.log: No such file" in model.seen("generator")[2].new
    assert [(step.name, step.ok) for step in mended.steps] == [(n, True) for n in ("clone", "start", "test", "e2e")]
    assert "proved this repository already" in farm("export", built.run.id, "again").exited(0).err
    assert git(farm.folder / "again", "rev-parse", "HEAD") == git(app, "rev-parse", "HEAD")

    (app / "NOTES.md").write_text("Ours.\n")
    commit_by_hand(app)
    (app / "unfinished.txt").touch()
    earlier = subjects(app)
    retired = [{"id": id, "text": "The start is no longer fixed"} for id in ("C2", "C3")]
    model.script("planner", say("# About\n\nAn about page."))
    model.script("contract", answer(criteria=[{"text": "It has an about page", "must": True}], retired=retired))
    model.script("generator", write("about.txt") + bash("cat NOTES.md") + commit("Add an about page"), say())
    model.script("evaluator", notes.look() + counter.checks("test_about.py", c4=TITLE.format(0)), notes.report())

    changed = farm.build("--from", app, "--name", "about", prompt="Add an about page").exited(0)

    assert changed.statuses == {"C1": "passed", "C4": "passed"} and "unfinished.txt" in changed.err
    assert "Plan only the requested change" in model.seen("planner")[0].new
    assert "Ours." in model.seen("generator")[-1].new
    assert subjects(app, "farm/about")[:-1] == [*earlier, "Add the product spec", "Add an about page"]
    assert git(app, "status", "--porcelain", "--branch") == "## main\n?? unfinished.txt\n"
    assert "| C2 | It starts at 0 | The start is no longer fixed |" in git(app, "show", "farm/about:docs/hand-off.md")
    suite = git(app, "show", "farm/about:e2e/test_counter.py")
    assert "test_c1" in suite and "test_c2" not in suite

    # A check that no longer holds shows that the proof really runs the suite.
    (check := changed.run.evidence("qa-1") / "checks/test_about.py").write_text(check.read_text().replace('"0"', '"9"'))
    before = everything_in(changed.run.folder)

    exported = farm("export", "about", "broken", "--proof", "--json").exited(1)

    *_, last = exported.json["steps"]
    assert (last["name"], last["ok"]) == ("e2e", False) and "1 failed, 1 passed" in last["log"]
    assert "Not ready" in (farm.folder / "broken/README.md").read_text()
    assert everything_in(changed.run.folder) == before and farm.containers() == []
