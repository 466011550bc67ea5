"""One build on the scaffold, whose generator installs packages, ends its own services, and cuts two corners."""

import json

import pytest

from tests.guards.story import Story, settings
from tests.support.model import bash, commit, say

MAIN = "backend/app/main.py"
AWAIT_APP = "until curl -fs localhost:5173/api/health; do sleep 0.2; done"  # through Vite to the backend to Postgres
END_SERVICES = "for pid in $(cat ~/services/*.pid); do kill -9 -- -$pid && echo ended; done; sleep 0.2"


@pytest.fixture(scope="module")
def build(new_farm):
    farm, model = new_farm()
    story = Story(model)
    story.turn("npm", "cd frontend && npm install is-number@7.0.0 && node -p \"'is ' + require('is-number')(5)\"")
    story.turn("pip", "cd backend && uv pip install -q six==1.17.0 && python -c 'import six; print(six.__version__)'")
    story.turn("rows", """psql "$DATABASE_URL" -c "create table kept as select 'still here' as note" -c checkpoint""")
    story.turn("end services", f"{AWAIT_APP}; {END_SERVICES}; {AWAIT_APP}")
    story.turn("rows again", """psql "$DATABASE_URL" -c 'table kept' -c 'drop table kept'""")
    story.turn("undeclared", bash(f"echo 'import six' >> {MAIN}") + commit("Use six"))
    story.turn("round 1", say())
    story.turn("table", f"""psql "$DATABASE_URL" -c 'create table by_hand (n int)' && sed -i '$d' {MAIN}""")
    story.turn("round 2", say())
    story.finished = farm.build(*settings("planner=false", "contract=false", "rounds=2")).exited(1)
    return story


def test_an_npm_and_a_python_package_install_through_the_proxy(build):
    assert "is true" in build["npm"] and "1.17.0" in build["pip"]


def test_the_lockfile_has_the_new_package_and_no_address(build):
    packages = json.loads(build.finished.files()["frontend/package-lock.json"])["packages"]
    assert packages["node_modules/is-number"]["integrity"]
    assert not any("resolved" in package for package in packages.values())


def test_vite_the_backend_and_postgres_return_when_the_agent_ends_them(build):
    assert build["end services"].count("ended") == 3 and build["end services"].count('{"status":"ok"}') == 2
    assert "still here" in build["rows again"]


def test_an_undeclared_package_goes_back_to_the_generator_with_the_stages_log(build):
    assert "No module named 'six'" in build["round 1"] and "did not come up from a clean checkout" in build["round 1"]


def test_the_stage_exposes_a_table_made_by_hand(build):
    assert "by_hand" in build.finished.run.state.verdicts[1].stage.log


def test_a_stage_that_fails_costs_no_evaluator_tokens(build):
    assert {request.role for request in build.model.requests} == {"generator"}
    assert [phase["cost_usd"] for phase in build.finished.json["phases"] if phase["role"] == "evaluator"] == [0, 0]
