from farm.runs.events import Queued
from farm.runs.run import Run
from tests.ui import stories


def test_show_says_the_same_with_and_without_its_cache(dry_farm, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(dry_farm.home))
    run = stories.notes()
    text, data = dry_farm("show", run.id).exited(0).out, dry_farm("show", run.id, "--json").json
    assert "notes passed" in text and data == run.details()
    (run.folder / "details.json").write_text("{")
    assert (dry_farm("show", run.id).out, dry_farm("show", run.id, "--json").json) == (text, data)


def test_show_follows_a_run_that_has_moved_or_gone_on(dry_farm, monkeypatch, tmp_path):
    monkeypatch.setenv("FARM_HOME", str(tmp_path / "before"))
    id = stories.notes().id
    (tmp_path / "before").rename(dry_farm.home)
    folder = dry_farm.home / "runs" / id
    assert dry_farm("show", id, "--json").exited(0).json["folder"] == str(folder)
    with (run := Run(folder)).owned():
        run.append(run.state.ending)
        run.append(Queued(budget=7))
        assert dry_farm("show", id, "--json").exited(0).json["status"] == "queued"
