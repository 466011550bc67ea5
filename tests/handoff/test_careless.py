"""What reaches the repository from a careless generator, on the scaffold and with private packages."""

import json
import re
import zipfile
from urllib.parse import urlsplit

import pytest

from farm.assets import File, as_tar
from farm.containers import host
from farm.runs.results import Proof
from tests.support import notes
from tests.support.cli import Farm, git
from tests.support.model import KEY, Model, bash, commit, say

pytestmark = pytest.mark.slow

WHEEL = "acme_private-1.0-py3-none-any.whl"
LITTER = """: > .gitignore && rm frontend/.npmrc && echo SECRET=made-up > .env && env > env.txt
touch debug.log && make build
mkdir screenshots && echo picture > screenshots/1.png && echo picture > screenshot-home.png"""
INSTALL = f"""set -e; (cd frontend && npm install ../assets/acme.tar is-odd)
echo ../assets/{WHEEL} >> backend/requirements.in && make lock
echo 'import acme_private  # noqa' >> backend/app/main.py && echo 'import "acme-private";' >> frontend/src/main.tsx"""


def write_packages(folder):
    manifest = json.dumps({"name": "acme-private", "version": "1.0.0"}).encode()
    (folder / "acme.tar").write_bytes(as_tar({"package/package.json": File(manifest), "package/index.js": File(b"")}))
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        wheel.writestr("acme_private.py", "")
        about = "acme_private-1.0.dist-info"
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: acme-private\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")


@pytest.fixture(scope="module")
def built(tmp_path_factory, built_images):
    farm = Farm(tmp_path_factory.mktemp("careless"), model := Model())
    write_packages(farm.folder)
    model.script("generator", notes.write_app() + bash(LITTER) + bash(INSTALL) + commit("Add everything"), say())
    try:
        options = ("--add", "acme.tar", "--add", WHEEL, "--out", "app", "--set", "proof=true", "--set", "rounds=1")
        yield farm.solo(*options).exited(0).run, farm.folder / "app"
    finally:
        farm.clean_up(containers=True)
        model.close()


def test_no_packages_secrets_or_screenshots_are_anywhere_in_the_history(built):
    _, app = built
    paths = git(app, "log", "--all", "--name-only", "--format=").split()
    litter = re.compile(r"node_modules|\.venv|dist/|__pycache__|\.env$|\.log$|^screenshot|\.jsonl$|^db/")
    assert "backend/app/notes.py" in paths and list(filter(litter.search, paths)) == []
    assert KEY not in git(app, "log", "-p") and "SECRET" not in git(app, "log", "-p")


def test_lockfiles_name_no_mirror_and_cover_other_platforms(built):
    _, app = built
    npm, python = ((app / name).read_text() for name in ("frontend/package-lock.json", "backend/requirements.txt"))
    assert "node_modules/is-odd" in npm and "darwin-arm64" in npm and "win32" in npm and "win32" in python
    assert re.findall(r'"resolved": "(.*)"', npm) == ["file:../assets/acme.tar"] and "://" not in python
    assert not any(urlsplit(url).netloc in npm + python for url in host.mirrors().values())


def test_vendored_packages_install_in_a_fresh_clone_and_the_proof_takes_the_screenshot(built):
    run, app = built
    [proof] = run.state.all(Proof)
    assert [step.name for step in proof.steps if step.ok] == ["clone", "install", "build", "migrate", "start", "test"]
    assert (app / "docs/screenshot.png").read_bytes().startswith(b"\x89PNG") and not (app / "e2e").exists()
