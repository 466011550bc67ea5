"""The rules that turn evidence into a verdict."""

import pytest

from farm.judging.report import Report
from farm.judging.verdict import Evidence
from farm.runs.results import Criterion
from farm.settings.model import Dimension, Rubric
from sandbox.protocol import CheckResult

CRITERIA = [Criterion(id="C1", text="saves"), Criterion(id="C10", text="sorts", must=False)]
RUBRIC = Rubric(dimensions={"craft": Dimension(description="", threshold=7)})


def verdict(checks, score=7, screenshots=("shot-1.png",), criteria=CRITERIA, **said):
    scores = [{"dimension": "craft", "score": score, "reason": ""}] if score else []
    results = [CheckResult(f"test_a.py::test_{name}", name, status) for name, status in checks.items()]
    report = Report(summary="", scores=scores, **said)
    return Evidence(criteria, RUBRIC, checks=results, report=report, screenshots=set(screenshots)).verdict("qa-1", 1)


def defect(severity):
    return [{"id": "D1", "title": "t", "severity": severity, "cause": "c"}]


@pytest.mark.parametrize(
    ("checks", "options", "outcome"),
    [
        ({"c1_a": "passed"}, {}, "passed"),
        ({"c1_a": "passed", "c10_a": "failed"}, {}, "passed"),
        ({"c1_a": "passed", "c1_b": "failed"}, {}, "failed"),
        ({"c10_a": "passed"}, {}, "unchecked"),
        ({"c1_a": "invalid"}, {}, "unchecked"),
        ({"c1_a": "skipped"}, {}, "unchecked"),
        ({"c1_a": "passed", "c1_b": "flaky"}, {}, "unchecked"),
        ({"c1_a": "passed"}, {"score": 6}, "failed"),
        ({"c1_a": "passed"}, {"score": None}, "unchecked"),
        ({"c1_a": "passed"}, {"screenshots": ()}, "unchecked"),
        ({"c1_a": "passed", "d1_a": "failed"}, {"defects": defect("blocking")}, "failed"),
        ({"c1_a": "passed", "d1_a": "failed"}, {"defects": defect("major")}, "passed"),
        ({"c1_a": "passed"}, {"defects": defect("blocking")}, "unchecked"),
        ({"c1_a": "passed", "something": "failed"}, {}, "failed"),
    ],
)
def test_outcome(checks, options, outcome):
    assert verdict(checks, **options).outcome == outcome


@pytest.mark.parametrize(
    ("screenshot", "passed", "status"),
    [("shot-1.png", True, "passed"), ("shot-1.png", False, "failed"), ("shot-2.png", True, "unchecked")],
)
def test_a_criterion_of_taste_needs_a_screenshot_that_was_taken(screenshot, passed, status):
    decision = {"id": "c1", "passed": passed, "screenshot": screenshot, "reason": ""}
    judged = verdict({}, criteria=[Criterion(id="C1", text="calm", taste=True)], taste=[decision])
    assert judged.findings[0].status == status


def test_a_decision_of_taste_cannot_pass_a_behaviour():
    decision = {"id": "C1", "passed": True, "screenshot": "shot-1.png", "reason": ""}
    assert verdict({}, taste=[decision]).outcome == "unchecked"
