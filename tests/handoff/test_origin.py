"""What `--from` reads, and what comes back as a branch. No container is started."""

import json
import shutil

import pytest

from farm.cli.briefs import Request, for_change
from farm.errors import BadInput
from farm.handoff.export import branch, delivery_of, export
from farm.settings.model import Settings
from tests.handoff import runs
from tests.handoff.runs import ADDS, RESETS, commit_by_hand, everything_in, subjects
from tests.support import counter
from tests.support.cli import git


def result(run):
    return delivery_of(run, run.state.result, run.state.status, run.settings.author)


def submit(repository, name=None, add=()):
    return for_change(Request("Add more", None, list(add), None, name, None), Settings(), repository)


def change(farm, repository, name, checks=None):
    run = runs.start(farm, submit(repository, name))
    runs.work(run, f"Add {name}", {f"{name}.txt": ""})
    kept = {name: file.content.decode() for name, file in run.checks(None).items()}
    runs.judge(run, {ADDS: "passed"}, kept | (checks or {}))
    return run


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def repository(dry_farm):
    export(result(runs.finished(dry_farm)), dry_farm.folder / "app")
    return dry_farm.folder / "app"


def test_round_trips_pile_nothing_up(dry_farm, repository):
    def shape():
        lengths = [len((repository / name).read_text().splitlines()) for name in ("README.md", "docs/hand-off.md")]
        return lengths, [path for path in git(repository, "ls-files").split() if not path.startswith("more")]

    assert submit(repository).brief.kept == [ADDS, RESETS]
    shapes = []
    for name in ("more1", "more2"):
        git(repository, "merge", "--ff-only", branch(result(change(dry_farm, repository, name)), repository))
        shapes.append(shape())
    assert shapes[0] == shapes[1] and submit(repository).brief.kept == [ADDS]


def test_edits_by_hand_outlive_a_round_trip(dry_farm, repository):
    edited = ["README.md", "e2e/test_app.py", "e2e/harness/app.py", "e2e/conftest.py", "docs/screenshot.png"]
    (repository / "e2e/test_mine.py").touch()
    for name in [*edited, "e2e/test_mine.py"]:
        append(repository / name, "# by hand\n")
    for name, heading in (("README.md", "## Run it"), ("docs/hand-off.md", "## Criteria")):
        (repository / name).write_text((repository / name).read_text().replace(heading, f"{heading}, says Ada"))
    base = commit_by_hand(repository)

    run = change(dry_farm, repository, "more", {"test_mine.py": "# the evaluator's\n"})
    name = branch(result(run), repository)

    assert git(repository, "diff", base, name, "--", *edited, "e2e/test_mine.py") == ""
    assert git(repository, "show", f"{name}:e2e/test_mine_2.py") == "# the evaluator's\n"
    new, _, old = git(repository, "show", f"{name}:docs/hand-off.md").partition("An earlier note")
    assert "Add more" in new and "says Ada" in old


def test_only_a_branch_is_added_and_uncommitted_changes_are_named(dry_farm, repository):
    append(repository / "server.py", "# not committed\n")
    (repository / "new.txt").touch()
    (repository / "feature.txt").unlink()
    git(repository, "branch", "farm/taken")
    before, earlier = everything_in(repository), subjects(repository)

    run = change(dry_farm, repository, "taken")
    name = branch(result(run), repository)

    assert run.brief.note.endswith("uncommitted changes to: feature.txt, new.txt, server.py")
    assert name == f"farm-{run.id}" == branch(result(run), repository)
    assert subjects(repository, name)[:-1] == [*earlier, "Add taken"]
    assert "not committed" not in git(repository, "show", f"{name}:server.py")
    after = everything_in(repository)
    assert before.items() <= after.items()
    assert {path.relative_to(repository).parts[1] for path in after.keys() - before} <= {"objects", "refs", "logs"}
    git(repository, "fsck", "--strict")


def test_a_shallow_clone_with_a_submodule_and_added_files_is_continued(dry_farm, repository):
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/a lib")
    (repository / "vendor/a lib").mkdir(parents=True)
    commit_by_hand(repository, "Add a submodule")
    git(dry_farm.folder, "clone", "--depth=1", repository.as_uri(), "shallow")
    (logo := dry_farm.folder / "logo.svg").write_text("<svg/>")
    run = runs.start(dry_farm, submit(dry_farm.folder / "shallow", add=[logo]))
    runs.work(run, "Add more", {"more.txt": ""})

    export(result(run), out := dry_farm.folder / "out")

    assert subjects(out)[:-1] == ["Add a submodule", "Add the supplied files", "Add more"]
    assert "1" * 40 in git(out, "ls-tree", "HEAD", "vendor/") and git(out, "status", "--porcelain") == ""
    assert (out / "e2e/test_app.py").exists()
    assert len(json.loads((out / "docs/hand-off.json").read_text())["criteria"]) == 2


def test_a_folder_with_no_history_gets_no_branch(tmp_path):
    submission = submit(shutil.copytree(counter.SOURCE, tmp_path / "plain"))
    assert "server.py" in submission.app and submission.repository is None and "no branch" in submission.brief.note


@pytest.mark.parametrize(
    ("path", "text", "refusal"),
    [
        (".npmrc", "//registry.example.com/:_authToken=made-up\n", "registry token"),
        ("requirements.txt", "--index-url https://ada:made-up@example.com/simple\n", "registry token"),
        ("docs/hand-off.json", '{"checks": ["../../x.py"]}', "damaged"),
        ("farm.toml", None, "no farm.toml"),
    ],
)
def test_what_cannot_be_continued_is_refused(repository, path, text, refusal):
    (repository / "frontend").mkdir()
    (repository / "frontend/.npmrc").write_text("//registry.example.com/:_authToken=${NPM_TOKEN}\n")
    (repository / path).write_text(text) if text else (repository / path).unlink()
    commit_by_hand(repository)
    with pytest.raises(BadInput, match=refusal) as refused:
        submit(repository)
    assert "frontend/.npmrc" not in str(refused.value)
