"""A rich app, judged by real drags, keys, pixels, sound and files: clean, and with its defects switched in."""

import asyncio

import pytest

from farm.judging.verdict import subject
from farm.settings.criteria import read_criteria
from sandbox.protocol import CHECKS, CheckJob, CheckReport
from tests.support import notes, studio
from tests.support.model import answer


@pytest.mark.slow
def test_the_clean_app_passes_every_check(farm, model):
    written = notes.write_checks(studio.CHECKS["test_studio.py"].content.decode(), "test_studio.py")
    model.script("contract", answer(criteria=[], users_taste=[]))
    # A check that flips on a busy machine is sent back once.
    model.script("evaluator", notes.look() + written, notes.report(), notes.report())

    judged = farm("eval", studio.write(farm.folder / "studio"), "--criteria", studio.CRITERIA, "--json").exited(0)

    checks = judged.json["verdict"]["checks"]
    assert [check["status"] for check in checks] == ["passed"] * 40
    assert all((judged.run.evidence("qa-1") / check["evidence"][0]).is_file() for check in checks)


@pytest.mark.slow
def test_defects_fail_the_criteria_that_they_break_and_no_others(farm, monkeypatch):
    for name in ("FARM_HOME", "FARM_CONFIG"):
        monkeypatch.setenv(name, farm.environment[name])

    async def check_once():
        async with studio.staged(studio.DEFECTS) as checker:
            await checker.box.put(CHECKS, studio.CHECKS)
            return await checker.box.call("checks.runner", CheckReport, CheckJob(confirm=False))

    results = asyncio.run(check_once()).results

    assert {result.status for result in results} == {"passed", "failed"}
    broken = {criterion for defect in studio.DEFECTS.values() for criterion in defect["breaks"]}
    assert {subject(result) for result in results if result.status == "failed"} == broken


@pytest.mark.parametrize("name", studio.DEFECTS)
def test_a_defect_can_be_switched_in_alone_and_in_its_group(name):
    defect = studio.DEFECTS[name]
    others = [other for other in studio.group(defect["group"]) if other != name]

    assert studio.files([name]) != studio.files()
    assert studio.files([*others, name]) == studio.files([name, *others]) != studio.files(others)
    assert set(defect["breaks"]) <= {f"U{n}" for n in range(1, len(read_criteria(studio.CRITERIA)) + 1)}
