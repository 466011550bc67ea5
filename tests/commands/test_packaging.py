"""The wheel, and the command as a shell uses it."""

import subprocess
import sys
import zipfile
from pathlib import Path

from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.settings.model import Settings
from tests.support.cli import git

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_tracked_asset_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    shipped = {name for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist() if ".dist-info/" not in name}
    listed = git(
        ROOT, "ls-files", "--cached", "--others", "--exclude-standard", "farm", "sandbox", "images", "templates"
    )
    assert shipped == {
        name if name.startswith(("farm/", "sandbox/")) else f"farm/{name}" for name in listed.splitlines()
    }


def test_a_shell_completes_run_names_and_a_closed_pipe_ends_quietly(dry_farm, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(dry_farm.home))
    create(Submission(Brief(name="nightly", prompt="x" * 200_000, settings=Settings())))[1].close()

    asking = {"_FARM_COMPLETE": "complete_bash", "COMP_WORDS": "farm show ni", "COMP_CWORD": "2"}
    assert dry_farm(env=dry_farm.environment | asking).out.split() == ["nightly"]
    script = '"$@" show nightly --json | head -c 1'
    piped = subprocess.run(["sh", "-c", script, "sh", *dry_farm.command], env=dry_farm.environment, capture_output=True)
    assert (piped.stdout, piped.stderr) == (b"{", b"")
