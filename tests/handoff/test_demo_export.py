"""The demo's repository, as a developer meets it: a fresh clone by its README, and its image under Compose."""

import json
import re
import urllib.request
from contextlib import suppress

import pytest

from farm.runs.results import Proof
from tests.handoff import compose
from tests.support.cli import Farm, git, wait_until


@pytest.fixture(scope="module")
def demo(tmp_path_factory, built_images):
    farm = Farm(tmp_path_factory.mktemp("demo"))
    try:
        yield farm, farm("demo", "--out", "app", "--json").exited(0)
    finally:
        farm.clean_up(containers=True)


def fetch(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as reply:
        return reply.read().decode()


def test_the_demo_passes_by_real_checks_with_no_key_and_leaves_no_container(demo):
    farm, done = demo
    assert set(done.statuses.values()) == {"passed"} and len(done.json["verdict"]["checks"]) >= 7
    assert "model-written" in done.err and done.json["cost_usd"] == 0 and farm.containers() == []
    assert (farm.folder / "app/e2e/run").exists()


def test_a_fresh_clone_does_all_that_the_readme_says(demo):
    farm, done = demo
    exported, app = farm("export", done.json["id"], "proven", "--proof", "--json").exited(0), farm.folder / "proven"
    proof = Proof(checkpoint=exported.json["checkpoint"], steps=exported.json["steps"])
    told = re.findall(r"^    (.+)", (app / "README.md").read_text().partition("<!-- usage")[2], re.MULTILINE)

    assert [step.name for step in proof.steps if step.ok] == "clone install build migrate start test e2e".split()
    # `make up` is Compose, and `make test` only calls the others.
    assert [step.command for step in proof.steps[1:]] == [line for line in told if line not in ("make up", "make test")]
    calls = compose.run("make", "--dry-run", "test", "DATABASE_URL=postgresql://own/app", "MAKE=echo", cwd=app)
    assert calls.splitlines()[-1] == "install check e2e"
    assert (app / "docs/screenshot.png").read_bytes().startswith(b"\x89PNG")
    assert all("::test_d" in name for name in json.loads((app / "e2e/known-failures.json").read_text()))
    assert git(app, "status", "--porcelain", "--branch") == "## main\n"


@pytest.mark.slow
def test_its_image_builds_and_serves_the_app_under_compose(demo):
    with compose.serving(demo[0].folder / "app") as (url, command):
        assert json.loads(wait_until(lambda: fetch(f"{url}/api/health"))) == {"status": "ok"}
        [script] = re.findall(r'<script[^>]* src="(/assets/[^"]+)"', fetch(url))
        assert "createRoot" in fetch(url + script)
        assert command("exec", "-T", "app", "id", "-u").strip() != "0"
        query = "select count(*) from alembic_version"
        assert command("exec", "-T", "-e", "PGPASSWORD=app", "db", "psql", "-h/tmp", "-Uapp", "-Atc", query) == "1\n"
