"""What `farm export` writes. No container is started."""

import json
import subprocess
import sys

import pytest

from farm.assets import scaffold
from farm.runs.brief import Brief
from farm.runs.creation import Submission
from farm.runs.events import Ended, StepFinished
from farm.runs.results import Contract, Criterion, Defect, Finding, Proof, ProofStep, Retired, Score
from farm.settings.model import Settings
from tests.handoff import runs
from tests.handoff.runs import ADDS, RESETS, everything_in, subjects
from tests.support.cli import git


@pytest.fixture
def export(dry_farm):
    def exported(reference, *arguments, to="out", code=0):
        dry_farm("export", reference, to, *arguments).exited(code)
        return dry_farm.folder / to

    return exported


def test_the_repository_is_clean_and_owes_nothing_to_the_callers_git(dry_farm, export):
    run = runs.start(dry_farm)
    runs.work(run, "", {"half.txt": "a minute has passed\n"})
    runs.work(run, "Add a feature\n\nAnd why.", {"half.txt": "whole\n"})
    runs.judge(run, {ADDS: "passed"})
    before, plain = everything_in(run.folder), export(run.id, to="plain")
    (config := dry_farm.folder / "gitconfig").write_text(
        "[init]\ndefaultBranch=trunk\n[commit]\ngpgsign=true\n[core]\nautocrlf=true\n[user]\nname=Other\n"
    )
    dry_farm.environment |= {"GIT_CONFIG_GLOBAL": str(config), "GIT_DIR": "/nowhere", "GIT_AUTHOR_NAME": "Other"}

    out = export(run.id)

    assert git(out, "rev-parse", "HEAD") == git(plain, "rev-parse", "HEAD")
    assert git(out, "status", "--porcelain", "--branch") == "## main\n"
    assert subjects(out)[:-1] == ["Import the app", "Add a feature"]
    assert git(out, "fsck", "--unreachable") == "" and not (out / ".git/objects/info/alternates").exists()
    assert git(out, "rev-parse", "HEAD~:").strip() == run.state.result.tree
    assert git(out, "rev-parse", "HEAD~").strip() in (out / "docs/hand-off.md").read_text()
    added = git(out, "diff", "--name-only", "HEAD~").split()
    assert {path.split("/")[0] for path in added} == {"README.md", "docs", "e2e"}
    assert everything_in(run.folder) == before
    named = export(run.id, "--author", "Ada <ada@example.com>", to="named")
    assert set(git(named, "log", "--format=%an <%ae>%n%cn <%ce>").splitlines()) == {"Ada <ada@example.com>"}


def test_nothing_is_overwritten_or_left_half_written(dry_farm, export):
    run = runs.finished(dry_farm)
    (taken := dry_farm.folder / "taken").mkdir()
    (taken / "mine.txt").write_text("mine")
    export(run.id, to="taken", code=2)
    assert [path.name for path in taken.iterdir()] == ["mine.txt"]

    (place := dry_farm.folder / "place").mkdir()
    dry_farm.environment["DOCKER_HOST"] = f"unix://{dry_farm.folder}/no-engine"
    assert "--no-proof" in dry_farm("export", run.id, "place/out", "--proof").exited(4).err
    for pack in (run.objects.path / "objects/pack").iterdir():
        pack.unlink()
    export(run.id, to="place/out", code=4)
    assert list(place.iterdir()) == []


def test_the_note_has_every_criterion_defect_and_score_as_plain_text(dry_farm, export):
    run = runs.start(dry_farm)
    odd = Criterion(id="U1", text="a | b\n<script>x</script> ![](http://example.com/x.png)")
    retired = [Retired(id="C9", text="It beeps", reason="Silence was asked for")]
    run.append(StepFinished(step="contract", result=Contract(criteria=[odd], retired=retired)))
    runs.judge(
        run,
        {ADDS: "passed", RESETS: "failed"},
        findings=[
            Finding(criterion=odd, status="passed", amended="The label was wrong"),
            Finding(criterion=RESETS, status="failed", detail="No such button"),
        ],
        defects=[Defect(id="D1", title="It overflows", severity="minor", status="open")],
        scores=[Score(dimension="visual_design", score=7, threshold=6, weight=1, reason="Plain")],
    )

    out = export(run.id)

    note = (out / "docs/hand-off.md").read_text()
    assert r"| U1 | must | passed, amended | a \| b \<script>x\</script> !\[\](http://example.com/x.png) |" in note
    assert "| C2 | should | failed | It resets |" in note and "| C9 | It beeps | Silence was asked for |" in note
    for fact in ("No such button", "The label was wrong", "D1 (minor): It overflows", "| visual_design | 7 | 6 |"):
        assert fact in note
    assert list(json.loads((out / "e2e/known-failures.json").read_text())) == ["test_app.py::test_c2"]


def test_a_run_that_failed_or_stopped_says_so_at_the_top_and_names_no_cost(dry_farm, export):
    def top(out):
        return {
            (out / name).read_text().splitlines()[1].split(" See ")[0] for name in ("README.md", "docs/hand-off.md")
        }

    failed, stopped = runs.start(dry_farm), runs.start(dry_farm)
    runs.work(failed, "Try", {"try.txt": ""})
    runs.judge(failed, {ADDS: "failed"})
    runs.work(stopped, "", {"half.txt": ""})
    stopped.append(Ended(status="stopped", reason="It has used its $150."))

    assert top(out := export(failed.id)) == {"> **This build failed.** Failed: C1."}
    assert (out / "e2e/known-failures.json").read_text() == "{}\n"
    assert top(out := export(stopped.id, to="stopped")) == {"> **This build did not finish.** It was not judged."}
    assert (out / "half.txt").exists() and not (out / "e2e").exists()
    assert "$150" not in git(out, "log", "-p")
    assert "not the result" in top(out := export(f"{failed.id}@0", to="early")).pop()
    assert not (out / "try.txt").exists()


def test_a_failed_proof_in_the_journal_is_reported_and_the_repository_is_still_written(dry_farm):
    run = runs.finished(dry_farm)
    step = ProofStep(name="test", command="make check", ok=False, seconds=1, log="1 failed")
    run.append(StepFinished(step="proof-qa-1", result=Proof(checkpoint=1, steps=[step])))
    del dry_farm.environment["FARM_PROOF"]

    exported = dry_farm("export", run.id, "out", "--json").exited(1)

    assert (exported.json["proved"], exported.json["steps"]) == (False, [step.model_dump()])
    assert "does not work from a fresh clone" in (dry_farm.folder / "out/README.md").read_text().splitlines()[1]


@pytest.mark.parametrize(("backend", "command"), [(True, "    make up\n"), (False, "    npm ci --prefix frontend")])
def test_the_readme_is_about_the_app_and_a_forks_history_has_its_parents(dry_farm, export, backend, command):
    parent = runs.start(dry_farm, Submission(Brief(prompt="Notes", settings=Settings()), scaffold(backend)))
    runs.work(parent, "", {"docs/spec.md": "# Jot\n\n## Overview\nNotes that **stay**.\n\nMore."}, "plan", closing=True)
    runs.work(parent, "Add notes", {"notes.txt": ""})
    brief = Brief(prompt="Add tags", start="change", settings=Settings())
    fork = runs.start(dry_farm, Submission(brief, parent=(parent, parent.state.result)))
    runs.work(fork, "Add tags", {"tags.txt": ""})
    runs.judge(fork, {ADDS: "passed"})

    out = export(fork.id)

    assert subjects(out)[:-1] == ["Start from the scaffold", "Add the product spec", "Add notes", "Add tags"]
    readme = (out / "README.md").read_text()
    assert readme.startswith("# Jot\n\nNotes that stay.\n") and readme.count(command) == 1
    assert "(docs/screenshot.png)" in readme and (out / "docs/screenshot.png").exists()


def test_the_suite_takes_no_folder_of_the_apps_and_its_pytest_passes_the_suite_by(dry_farm, export):
    run = runs.start(dry_farm)
    runs.work(run, "Add tests", {"e2e/test_own.py": "def test_own(): ...\n", "README.md": "# Mine\n\nMy words.\n"})
    runs.judge(run, {ADDS: "passed"}, {"test_app.py": "import something_only_the_suite_has\n"})

    out = export(run.id)

    assert [path.name for path in (out / "e2e").iterdir()] == ["test_own.py"] and (out / "e2e-2/test_app.py").exists()
    readme = (out / "README.md").read_text()
    assert readme.startswith("# Mine\n\nMy words.\n") and "    e2e-2/run\n" in readme
    own = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=out, capture_output=True, text=True)
    assert own.returncode == 0 and "1 passed" in own.stdout
