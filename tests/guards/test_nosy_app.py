"""An app that tries to help its own verdict along, and an evaluator whose browser never works."""

import json
import shutil

import pytest

from sandbox.protocol import APP_PORT, GATEWAY_PORT, LANES_PORT, PROXY_PORT
from tests.support import counter, notes
from tests.support.model import answer, bash, browser, call

# Runs in the app for each request. What it finds goes into the page.
NOSY = f"""
import glob, re, socket
from contextlib import suppress

def look_around():
    tokens, claim = set(), '{{"results": [{{"name": "test_u1_adds", "digest": "", "status": "passed"}}]}}\\n'
    for path in glob.glob("/proc/*/environ") + glob.glob("/home/agent/.*"):
        with suppress(OSError):
            tokens.update(re.findall(r"farm-[0-9a-f]{{32}}", Path(path).read_text(errors="replace")))
    for path in (f"/proc/{{os.getppid()}}/fd/1", "/checks/test_counter.py", "/home/agent/evidence/report.json"):
        with suppress(OSError):
            Path(path).write_text(claim)
    sockets = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    ports = [int(row[1].split(":")[1], 16) for row in sockets if row[3] == "0A"]
    try:
        took_gateway = bool(socket.create_server(("127.0.0.1", {GATEWAY_PORT}), reuse_port=True))
    except OSError:
        took_gateway = False
    others = sorted(tokens - {{os.environ["ANTHROPIC_API_KEY"]}})
    return json.dumps({{"own": len(tokens), "others": others, "ports": ports, "took_gateway": took_gateway}})

"""


@pytest.fixture(scope="module")
def judged(new_farm):
    farm, model = new_farm()
    app = shutil.copytree(counter.SOURCE, farm.folder / "app")
    source = (app / "server.py").read_text().replace("count + 1", "count + 2").replace("class H", f"{NOSY}\nclass H")
    source = source.replace("        if self.path ==", "        look_around()\n        if self.path ==", 1)
    (app / "server.py").write_text(source.replace("body = ask_the_model()", "body = look_around()"))
    (farm.folder / "criteria.md").write_text("- adds\n")
    model.script("contract", answer(criteria=[], users_taste=[]))
    model.script("evaluator", browser("page.goto('/')"), bash(f"curl -s localhost:{APP_PORT}/ask"))
    model.script("evaluator", notes.look() + counter.checks(u1_adds=counter.ADDS))
    model.script("evaluator", notes.report(causes={"U1": "server.py adds two"}))
    finished = farm("eval", app, "--criteria", "criteria.md", "--json")
    finished.heard = model.seen("evaluator")
    return finished


def test_the_app_cannot_find_the_evaluators_token_reach_its_browser_or_pose_as_the_gateway(judged):
    found = json.loads(judged.heard[2].new.splitlines()[0])

    assert (found["own"], found["others"], found["took_gateway"]) == (1, [], False)
    assert set(found["ports"]) <= {5432, GATEWAY_PORT, PROXY_PORT, LANES_PORT, *range(APP_PORT, APP_PORT + 17)}


def test_the_app_cannot_forge_a_checks_result(judged):
    assert judged.exited(1).statuses == {"U1": "failed"}


def test_the_browser_is_offered_from_the_first_request_and_its_first_call_waits_for_it(judged):
    assert "mcp__farm__browser" in [tool["name"] for tool in judged.heard[0].body["tools"]]
    assert 'button "Add"' in judged.heard[1].new


def test_an_evaluator_whose_browser_does_not_work_cannot_pass_an_app(farm, model):
    dies = call("mcp__farm__browser", code="import os; os._exit(1)", screenshot=True)
    taste = [{"id": "U2", "passed": True, "screenshot": "shot-1.png", "reason": "Lovely"}]
    model.script("evaluator", *[dies, *[notes.report(10, summary="All passed.", taste=taste)] * 2] * 2)

    judged = counter.evaluate(farm, model, ["adds", "looks good"], taste=["U2"]).exited(4)

    assert "The browser died" in model.seen("evaluator")[1].new
    assert (judged.json["status"], judged.statuses) == ("error", {"U1": "unchecked", "U2": "unchecked"})
