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
    path: str = "docs/spec.md"  # in the app


class Criterion(Frozen):
    id: Annotated[str, Field(pattern=r"^[UC][1-9][0-9]{0,5}$")]  # U1… are the user's, C1… are derived
    text: str
    must: bool = True
    taste: bool = False  # judged on a screenshot, since no check could


class Retired(Frozen):
    """An earlier criterion or check that no longer applies."""

    id: str
    text: str
    reason: str


class Contract(Frozen):
    """All that the app is held to from here on, the criteria of earlier contracts included."""

    kind: Literal["contract"] = "contract"
    criteria: list[Criterion]
    retired: list[Retired] = []


class Slice(Frozen):
    """A sprint or a feature."""

    title: str
    goal: str
    criteria: list[str] = []


class Slices(Frozen):
    kind: Literal["slices"] = "slices"
    slices: list[Slice]


class Review(Frozen):
    """The evaluator's answer to a proposed contract. `criteria` is what stands if the talks end here."""

    kind: Literal["review"] = "review"
    agreed: bool
    objections: list[str]
    criteria: list[Criterion]


class Decision(Frozen):
    choice: Literal["refine", "pivot"]
    reason: str


class Built(Frozen):
    kind: Literal["built"] = "built"
    checkpoint: int
    changed: bool
    cut_short: bool = False  # by the budget or the time limit
    decision: Decision | None = None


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


def weighted(scores: list[Score]) -> float:
    weights = sum(score.weight for score in scores)
    return sum(score.score * score.weight for score in scores) / weights if weights else 0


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
    retired: list[Retired] = []
    audit: list[str] = []  # what axe-core found
    screenshots: list[str] = []  # those that the farm took, at desktop and at phone width
    summary: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def score(self) -> float:
        return weighted(self.scores)

    @property
    def proven(self) -> list[str]:
        return [check.digest for check in self.checks if check.status == "passed"]

    @property
    def musts_passed(self) -> int:
        return sum(finding.criterion.must and finding.status == "passed" for finding in self.findings)


class ProofStep(Frozen):
    name: str
    command: str
    ok: bool
    seconds: float
    log: str = ""


class Proof(Frozen):
    """How the delivered repository fared in a fresh container, by its README alone."""

    kind: Literal["proof"] = "proof"
    checkpoint: int
    steps: list[ProofStep]

    @property
    def failure(self) -> ProofStep | None:
        return next((step for step in self.steps if not step.ok), None)

    @property
    def reason(self) -> str:
        if self.failure:
            return f"The repository does not work from a fresh clone: `{self.failure.command}` failed."
        return f"The repository works from a fresh clone: {', '.join(step.name for step in self.steps)}."


Result = Spec | Slices | Review | Contract | Built | Verdict | Proof
