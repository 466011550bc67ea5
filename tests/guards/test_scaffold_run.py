"""One build on the scaffold, whose generator installs packages, ends its own services, and cuts two corners."""

import json

import pytest

from tests.guards.story import Story
from tests.support.model import bash, commit, say

MAIN = "backend/app/main.py"
USES_TABLE = """
from app.db import SessionLocal
with SessionLocal() as session:
    session.execute(text("select * from by_hand"))
"""


@pytest.fixture(scope="module")
def build(new_farm):
    farm, model = new_farm()
    story = Story(model)
    story.turn("npm", "cd frontend && npm install is-number@7.0.0 && node -p \"'is ' + require('is-number')(5)\"")
    story.turn("pip", "cd backend && uv pip install -q six==1.17.0 && python -c 'import six; print(six.__version__)'")
    story.turn("undeclared", bash(f"echo 'import six' >> {MAIN}") + commit("Use six"))
    story.turn("round 1", say())
    story.turn("table", f"""psql "$DATABASE_URL" -c 'create table by_hand (n int)' && sed -i '$d' {MAIN}""")
    story.turn("use", bash(f"cat >> {MAIN} <<'END'{USES_TABLE}END") + commit("Use a table"))
    story.turn("round 2", say())
    switches = [word for switch in ("planner=false", "contract=false", "rounds=2") for word in ("--set", switch)]
    story.finished = farm.build(*switches).exited(1)
    return story


def test_an_npm_and_a_python_package_install_through_the_proxy(build):
    assert "is true" in build["npm"] and "1.17.0" in build["pip"]


def test_the_lockfile_has_the_new_package_and_no_address(build):
    packages = json.loads(build.finished.files()["frontend/package-lock.json"])["packages"]
    assert packages["node_modules/is-number"]["integrity"]
    assert not any("resolved" in package for package in packages.values())


def test_an_undeclared_package_goes_back_to_the_generator_with_the_stages_log(build):
    assert "No module named 'six'" in build["round 1"] and "did not come up from a clean checkout" in build["round 1"]


def test_the_stage_exposes_a_table_made_by_hand(build):
    assert "by_hand" in build.finished.run.state.verdicts[1].stage.log


def test_a_stage_that_fails_costs_no_evaluator_tokens(build):
    assert {request.role for request in build.model.requests} == {"generator"}
    assert [phase["cost_usd"] for phase in build.finished.json["phases"] if phase["role"] == "evaluator"] == [0, 0]
