"""What a run's steps produce. These are stored in the journal, so they are part of the format."""

from typing import Annotated, Literal

from pydantic import Field

from farm.settings.model import Frozen
from sandbox.protocol import CheckResult, Startup

StepName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,80}$")]
Severity = Literal["blocking", "major", "minor"]


class Spec(Frozen):
    kind: Literal["spec"] = "spec"
    text: str


class Criterion(Frozen):
    id: str  # U1… are the user's, C1… are derived
    text: str
    must: bool = True
    taste: bool = False  # judged on a screenshot, since no check could


class Contract(Frozen):
    kind: Literal["contract"] = "contract"
    criteria: list[Criterion]


class Built(Frozen):
    kind: Literal["built"] = "built"
    checkpoint: int
    changed: bool
    cut_short: bool = False  # by the budget


class Finding(Frozen):
    """How one criterion fared."""

    criterion: Criterion
    status: Literal["passed", "failed", "unchecked"]
    detail: str = ""
    checks: list[str] = []
    screenshot: str = ""
    amended: str = ""  # why a failing check was replaced by one that the old checkpoint passes too


class Defect(Frozen):
    id: str
    title: str
    severity: Severity
    status: Literal["open", "fixed", "unproven"]
    detail: str = ""
    checks: list[str] = []


class Score(Frozen):
    dimension: str
    score: int
    threshold: int
    weight: float
    reason: str


class Verdict(Frozen):
    kind: Literal["verdict"] = "verdict"
    step: StepName  # names its folder of evidence
    checkpoint: int
    outcome: Literal["passed", "failed", "unchecked"]
    reason: str
    stage: Startup = Startup()
    findings: list[Finding] = []
    defects: list[Defect] = []
    scores: list[Score] = []
    checks: list[CheckResult] = []
    summary: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def score(self) -> float:
        weights = sum(score.weight for score in self.scores)
        return sum(score.score * score.weight for score in self.scores) / weights if weights else 0

    @property
    def musts_passed(self) -> int:
        return sum(finding.criterion.must and finding.status == "passed" for finding in self.findings)

    @property
    def rank(self) -> tuple[bool, bool, int, float]:
        return self.passed, not self.stage.failed_step, self.musts_passed, self.score


Result = Spec | Contract | Built | Verdict
