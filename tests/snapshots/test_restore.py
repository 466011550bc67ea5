"""`farm snapshot` and `farm restore`, where no container is needed."""

import hashlib
import threading
import zipfile

import pytest

from farm.assets import File
from farm.errors import BadInput
from farm.handoff.origin import read_origin
from farm.runs import home
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.events import Checkpoint, Ended, StepFinished, StepStarted
from farm.runs.marks import Mark, read_marks
from farm.runs.results import Verdict
from farm.runs.run import Run
from farm.settings.model import Settings
from farm.snapshots.restore import restore
from farm.snapshots.save import save
from tests.snapshots.story import contents
from tests.support.cli import Farm, git

EXCHANGE = b'{"step": "build-1", "kind": "main", "usd": 0, "reply": {}}\n'


def work(run, text):
    last = run.state.checkpoints[-1]
    run.recordings.mkdir(exist_ok=True)
    with (run.recordings / "generator.jsonl").open("ab") as recording:
        recording.write(EXCHANGE)
    commit, tree = run.objects.save_files({"app/index.html": File(text.encode())}, last.commit)
    run.append(Checkpoint(number=last.number + 1, step="build-1", commit=commit, tree=tree))


def judge(run, step, finished=True):
    run.append(StepStarted(step=step, role="evaluator"))
    run.evidence(step).mkdir(parents=True)
    (run.evidence(step) / "shot-1.png").write_bytes(b"picture")
    if finished:
        run.append(StepFinished(step=step, result=Verdict(step=step, checkpoint=0, outcome="failed", reason="")))


def mark(run, subject, should_be):
    with (run.folder / "marks.jsonl").open("a") as marks:
        print(Mark(step="qa-1", subject=subject, should_be=should_be).model_dump_json(), file=marks)


def carry(run, path, name=None):
    if not path.exists():
        save(Run(run.folder), path, with_images=False)
    return restore(path, Settings(), name, False, print)[:2]


def page(run):
    return run.objects.read(run.state.checkpoints[-1].tree)["index.html"].content.decode()


def test_the_lasting_parts_travel_and_this_machine_sets_the_rest(small_run, tmp_path):
    work(small_run, "two")
    judge(small_run, "qa-1")
    mark(small_run, "C1", "passed")
    judge(small_run, "qa-2", finished=False)
    small_run.append(Ended(status="stopped", reason="Stopped."))
    for name in ("controller.log", "crash.txt", "inbox/steer-1"):
        (small_run.folder / name).parent.mkdir(exist_ok=True)
        (small_run.folder / name).write_text("private")
    for name in ("journal.jsonl", "recordings/generator.jsonl"):
        with (small_run.folder / name).open("ab") as file:
            file.write(b'{"torn')
    there, here = Farm(tmp_path / "there"), Farm(tmp_path)
    there.environment["FARM_HOME"] = str(tmp_path / "origin")
    here.environment |= {"FARM_LANES": "2", "FARM_BUDGET": "10"}

    there("snapshot", "small", "-o", file := tmp_path / "run.farm").exited(0)
    written = file.read_bytes()
    assert "exists" in there("snapshot", "small", "-o", file).exited(2).err and file.read_bytes() == written
    restored = here("restore", file, "--json").exited(0)

    assert written[-64:].decode() == hashlib.sha256(written[:-64]).hexdigest()
    assert sorted(zipfile.ZipFile(file).namelist()) == [
        *("checkpoints.pack", "evidence/qa-1/shot-1.png", "inputs/checks/test_a.py", "journal.jsonl", "marks.jsonl"),
        *("recordings/generator.jsonl", "run.json", "snapshot.json", "spec.md"),
    ]
    run = restored.run
    assert (run.id, run.state.status, page(run)) == (small_run.id, "stopped", "two")
    assert (run.recordings / "generator.jsonl").read_bytes() == EXCHANGE
    assert (run.settings.on_end, run.settings.sandbox.allow_hosts, run.settings.lanes) == (None, [], 2)
    assert run.local.out is None
    assert "farm was 0.0.1" in restored.err and f"images was {'0' * 16}" in restored.err
    assert restored.json["differences"]["architecture"] == {"recorded": "riscv64", "here": None}
    assert "Its budget is $150, and yours $10" in restored.err


def test_restoring_again_is_harmless_and_a_later_snapshot_updates(small_run, tmp_path):
    work(small_run, "two")
    run, outcome = carry(small_run, tmp_path / "early")
    before = contents(run.folder)
    assert (outcome, carry(small_run, tmp_path / "early")[1]) == ("restored", "unchanged")
    assert contents(run.folder) == before

    mark(run, "C1", "failed")
    (run.folder / "spec.md").write_text("Edited here")
    work(small_run, "three")
    judge(small_run, "qa-1")
    mark(small_run, "C1", "passed")
    mark(small_run, "C2", "passed")
    with home.take(run.folder), pytest.raises(BadInput, match="is running"):
        carry(small_run, tmp_path / "late")
    run, outcome = carry(small_run, tmp_path / "late")

    assert (outcome, page(run)) == ("updated", "three")
    assert (run.recordings / "generator.jsonl").read_bytes() == EXCHANGE * 2
    assert (run.evidence("qa-1") / "shot-1.png").exists()
    assert {mark.subject: mark.should_be for mark in read_marks(run)} == {"C1": "failed", "C2": "passed"}
    assert (run.folder / "spec.md").read_text() == "Edited here"
    run, outcome = carry(small_run, tmp_path / "early")
    assert (outcome, page(run)) == ("ahead", "three")


def test_work_done_here_is_never_replaced(small_run, tmp_path):
    run, _ = carry(small_run, tmp_path / "early")
    work(run, "mine")
    work(small_run, "theirs")
    work(small_run, "theirs again")
    before = contents(home.home())
    with pytest.raises(BadInput, match="gone another way"):
        carry(small_run, tmp_path / "late")
    assert contents(home.home()) == before


def test_work_on_a_repository_is_exported_on_its_history_elsewhere(tmp_path, monkeypatch):
    (repository := tmp_path / "repository").mkdir()
    (repository / "index.html").write_text("one")
    person = ("-c", "user.name=A", "-c", "user.email=a@example.org")
    for command in (("init", "-q"), ("add", "-A"), (*person, "commit", "-qm", "Their first commit")):
        git(repository, *command)
    monkeypatch.setenv("FARM_HOME", str(tmp_path / "origin"))
    origin = read_origin(repository)
    brief = Brief(prompt="More", settings=Settings(), start="change", base=origin.base)
    run, owner = create(Submission(brief, origin.files, origin.stored, repository=str(repository)))
    with owner:
        work(run, "two")
    monkeypatch.setenv("FARM_HOME", str((farm := Farm(tmp_path)).home))

    assert carry(run, tmp_path / "file")[0].local.repository is None
    farm("export", run.id, "app").exited(0)

    assert git(tmp_path / "app", "log", "--format=%s").splitlines()[-1] == "Their first commit"
    assert (tmp_path / "app/index.html").read_text() == "two"


def test_a_copy_of_a_fleets_run_is_left_to_the_fleet(small_run, tmp_path):
    run, _ = carry(small_run, tmp_path / "early")
    (run.folder / home.COPY).touch()
    work(small_run, "two")
    with pytest.raises(BadInput, match="a fleet's"):
        carry(small_run, tmp_path / "late")


def test_a_name_that_is_taken_needs_another(small_run, tmp_path):
    (other := home.home() / "runs" / ("a" * 12)).mkdir(parents=True)
    (other / "run.json").touch()
    (other / "name").write_text("small")
    with pytest.raises(BadInput, match="named `small` already"):
        carry(small_run, tmp_path / "file")
    run, _ = carry(small_run, tmp_path / "file", name="theirs")
    assert home.find("theirs") == run.folder and run.summary()["name"] == "theirs"
    assert carry(small_run, tmp_path / "file")[1] == "unchanged"


def test_snapshots_of_a_run_that_is_working_are_whole(small_run, tmp_path):
    done = threading.Event()

    def keep_working():
        while not done.is_set():
            work(small_run, str(number := len(small_run.state.checkpoints)))
            if number % 3 == 0:
                small_run.objects.pack()

    work(small_run, "1")
    (worker := threading.Thread(target=keep_working)).start()
    try:
        for attempt in range(8):
            run, _ = carry(small_run, tmp_path / f"file-{attempt}")
            assert page(run) == str(number := run.state.checkpoints[-1].number)
            assert (run.recordings / "generator.jsonl").read_bytes().count(EXCHANGE) >= number
    finally:
        done.set()
        worker.join()
    assert number > 1
