"""A run moves to an engine that has no image and no network. `gc` is tried there too, where all it finds is ours."""

import hashlib
import io
import os
import tarfile
import threading

import pytest

from farm.containers import engine, images
from farm.runs import home
from farm.runs.run import Run
from tests.snapshots import story
from tests.support.cli import Farm, wait_until
from tests.support.model import bash, commit, say

pytestmark = pytest.mark.slow

SUMS = "cd /app && sha256sum index.html server.py count.txt && cat ~/conversation/projects/*/*.jsonl | sha256sum"


def tiny_image(second_engine, tag):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo(tag))
    return second_engine.docker("import", "-", tag, input=content.getvalue()).strip()


def tags(second_engine):
    return set(second_engine.docker("images", "--format", "{{.Repository}}:{{.Tag}}").split())


@pytest.fixture(scope="module")
def abroad(origin, second_engine, tmp_path_factory):
    farm = second_engine.use_for(Farm(tmp_path_factory.mktemp("abroad")))
    farm.own_image = tiny_image(second_engine, images.tag("evaluator"))
    origin("snapshot", "tally", "--images", "-o", file := farm.folder / "tally.farm").exited(0)
    farm.tags_before = tags(second_engine)
    farm.untrusted = farm("restore", file).exited(0)
    farm.tags_untrusted = tags(second_engine)
    farm.trusted = farm("restore", file, "--trust-images", "--json").exited(0)
    file.unlink()
    yield farm
    farm.clean_up(containers=False)


def test_images_are_loaded_only_when_trusted_and_replace_none(abroad, origin, second_engine):
    assert abroad.tags_untrusted == abroad.tags_before and "--trust-images" in abroad.untrusted.err
    assert "Not compared" in abroad.untrusted.err and abroad.trusted.json["differences"] == {}
    assert {"postgres", "node", "python", "chromium", "sdk", "architecture"} <= origin.run.state.versions.keys()
    version = abroad.trusted.run.settings.sandbox.images
    assert tags(second_engine) - abroad.tags_before == {images.tag(kind, version) for kind in images.KINDS}
    assert second_engine.docker("inspect", "-f", "{{.Id}}", images.tag("evaluator")).strip() == abroad.own_image


def test_it_has_the_same_files_rows_and_conversation(abroad, origin):
    saved = origin.run.objects.read(origin.run.state.result.commit)
    said = b"".join(file.content for path, file in saved.items() if path.startswith("conversation/"))
    expected = [*(saved[path].content for path in ("app/index.html", "app/server.py", "local/count.txt")), said]

    found = abroad("shell", "tally", "--", "sh", "-c", f"{SUMS} && {story.ROWS}").exited(0).out.splitlines()

    assert b"Call it a tally" in said
    assert [line.split()[0] for line in found] == [*(hashlib.sha256(c).hexdigest() for c in expected), "Milk", "Café"]
    run = abroad.trusted.run
    assert run.journal.read_bytes() == origin.run.journal.read_bytes()
    assert story.contents(run.recordings) == story.contents(origin.run.recordings)


def test_it_replays_there_on_its_own_images(abroad):
    replayed = abroad("replay", "tally", "--json").exited(0)
    assert (replayed.json["differences"]["files"], replayed.json["status"]) == ([], "built")
    assert replayed.run.state.versions["images"] == abroad.trusted.run.settings.sandbox.images


def test_gc_removes_what_is_orphaned_and_leaves_what_is_alive_or_unsaved(abroad, second_engine, model, tmp_path):
    version = abroad.trusted.run.settings.sandbox.images
    farm = second_engine.use_for(Farm(tmp_path, model))
    farm.environment |= {"FARM_HOME": str(abroad.home), "FARM_SANDBOX_IMAGES": version}

    def containers(label=engine.HOME_LABEL):
        return set(second_engine.docker("ps", "-a", "--filter", f"label={label}", "--format", "{{.Names}}").split())

    def gc(*options):
        return {entry["name"]: entry for entry in farm("gc", "--json", *options).exited(0).json["found"]}

    def plant(name, its_home):
        labels = [f"--label={engine.HOME_LABEL}={its_home}", f"--label={engine.RUN_LABEL}={'0' * 12}"]
        second_engine.docker("create", f"--name={name}", *labels, images.tag("evaluator"), "true")

    waiting = threading.Event()

    def never(request):
        waiting.set()
        model.closed.wait()
        return say()

    model.script("generator", bash(f"git rm -rq . && echo 1 > a.txt && {story.FIRST}"), commit("Start"), never)
    building = farm.start("build", "A page", "--recipe", "solo", "--name", "doomed")
    opened = abroad.start("open", "tally")
    try:
        url = story.first_line(opened)
        assert waiting.wait(300)
        folder = abroad.home / "runs" / story.first_line(building)
        wait_until(lambda: Run(folder).state.checkpoints[-1].message == "Start")
        (sandbox,), (visit,) = containers(engine.RUN_LABEL), containers("farm.visit")
        assert gc() == {}
    finally:
        farm.clean_up(containers=False)
    second_engine.docker("exec", "-u", "agent", sandbox, "sh", "-c", "echo 2 > /app/a.txt")
    for name, its_home in {"no-run": abroad.home, "no-home": tmp_path / "gone", "other-home": tmp_path}.items():
        plant(name, its_home)
    for tag in (old := images.tag("sandbox", "0" * 16), "farm-of-the-user:1"):
        tiny_image(second_engine, tag)
    for name in (".abandoned", ".busy"):
        (draft := abroad.home / "runs" / name).mkdir()
        (draft / "owner.lock").touch()
        os.utime(draft, (0, 0))
    abandoned, before = draft.with_name(".abandoned"), (containers(), tags(second_engine))

    with home.take(draft):
        planned = gc("--dry-run")
        assert (containers(), tags(second_engine)) == before and abandoned.exists()
        assert gc() == planned
    assert {name for name, entry in planned.items() if entry["removed"]} == {"no-run", "no-home", old, str(abandoned)}
    assert f"changes since checkpoint {Run(folder).state.checkpoints[-1].number}: a.txt." in planned[sandbox]["reason"]
    assert (containers(), tags(second_engine)) == ({sandbox, visit, "other-home"}, before[1] - {old})
    assert draft.exists() and not abandoned.exists()
    assert "<title>Tally</title>\n<output>50</output>" in story.fetch(url).read().decode()

    opened.kill()
    opened.wait()
    second_engine.docker("exec", "-u", "agent", sandbox, "sh", "-c", "echo 1 > /app/a.txt")
    gc()
    assert containers() == {"other-home"}
