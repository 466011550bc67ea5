import pytest

from farm.assets import File
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.events import Started
from farm.settings.model import Settings
from tests.snapshots import story
from tests.support.cli import Farm
from tests.support.engine import second_engine  # noqa: F401
from tests.support.model import Model


@pytest.fixture(scope="package")
def origin(tmp_path_factory, built_images):
    """A home with the story's run in it, as `origin.run`."""
    farm = Farm(tmp_path_factory.mktemp("origin"), model := Model())
    try:
        story.script(model)
        farm.run = farm.solo("--name", "tally").exited(0).run
        del farm.environment["ANTHROPIC_API_KEY"]
        yield farm
    finally:
        farm.clean_up(containers=True)
        model.close()


@pytest.fixture
def small_run(tmp_path, monkeypatch):
    """A run that no container has touched. FARM_HOME is then another, empty home, and no engine answers."""
    monkeypatch.setenv("FARM_HOME", str(tmp_path / "origin"))
    settings = Settings(on_end="touch ran", sandbox={"allow_hosts": ["example.org"]})
    stored = {"inputs/checks/test_a.py": b"# kept\n", "spec.md": b"# Spec\n"}
    brief = Brief(name="small", prompt="A page", settings=settings)
    run, owner = create(Submission(brief, {"index.html": File(b"one")}, stored, out=str(tmp_path / "out")))
    owner.close()
    run = type(run)(run.folder)
    run.append(Started(budget=150, versions={"farm": "0.0.1", "images": "0" * 16, "architecture": "riscv64"}))
    monkeypatch.setenv("FARM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    return run
