"""Finished runs that are written straight into a journal, for what the hand-off does without a container."""

import os
import subprocess
from contextlib import contextmanager

from farm.assets import File, read_folder
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.events import Checkpoint, Ended, StepFinished
from farm.runs.results import Criterion, Finding, Verdict
from farm.settings.model import Settings
from sandbox.protocol import CheckResult
from tests.support import counter
from tests.support.cli import git

ADDS, RESETS = Criterion(id="C1", text="Add adds one"), Criterion(id="C2", text="It resets", must=False)
CHECKS = {"test_app.py": "def test_c1(): ...\ndef test_c2(): ...\n"}


@contextmanager
def home_of(farm):
    before = os.environ.copy()
    os.environ["FARM_HOME"] = str(farm.home)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def start(farm, submission=None, **fields):
    brief = Brief(**{"prompt": "A counter", "settings": Settings(), **fields})
    with home_of(farm):
        run, lock = create(submission or Submission(brief, read_folder(counter.SOURCE)))
    lock.close()
    return run


def work(run, message, files, step="build-1", **place):
    last = run.state.checkpoints[-1]
    changed = {f"app/{path}": File(text.encode()) for path, text in files.items()}
    commit, tree = run.objects.save_files(run.objects.read(last.commit) | changed, last.commit)
    run.append(Checkpoint(number=last.number + 1, step=step, commit=commit, tree=tree, message=message, **place))


def judge(run, statuses, checks=CHECKS, step="qa-1", **fields):
    (folder := run.evidence(step) / "checks").mkdir(parents=True)
    for name, text in checks.items():
        (folder / name).write_text(text)
    (folder.parent / "shot-1.png").write_bytes(f"a picture of {run.id}".encode())
    names = {criterion: f"test_app.py::test_{criterion.id.lower()}" for criterion in statuses}
    findings = [Finding(criterion=c, status=status, checks=[names[c]]) for c, status in statuses.items()]
    results = [CheckResult(names[c], "", status) for c, status in statuses.items()]
    results += [CheckResult(f"{name}::test_d1", "", "passed") for name in checks if name != "test_app.py"]
    failed = [c.id for c, status in statuses.items() if c.must and status == "failed"]
    outcome, reason = ("failed", f"Failed: {failed[0]}.") if failed else ("passed", "All is well.")
    fields = {"findings": findings, "checks": results, "outcome": outcome, "reason": reason, **fields}
    run.append(StepFinished(step=step, result=Verdict(step=step, checkpoint=len(run.state.checkpoints) - 1, **fields)))
    run.append(Ended(status=outcome, reason=reason))


def finished(farm, **fields):
    run = start(farm, **fields)
    work(run, "Add a feature", {"feature.txt": "one\n"})
    judge(run, {ADDS: "passed", RESETS: "failed"})
    return run


def commit_by_hand(repository, message="Edit by hand"):
    git(repository, "add", "-A")
    identity = ("-c", "user.name=Ada", "-c", "user.email=ada@example.com")
    subprocess.run(["git", "-C", repository, *identity, "commit", "-qm", message], check=True)
    return git(repository, "rev-parse", "HEAD").strip()


def subjects(repository, branch="HEAD"):
    return git(repository, "log", "--reverse", "--format=%s", branch).splitlines()


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
