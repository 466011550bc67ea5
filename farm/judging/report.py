"""What the evaluator reports. It explains and scores; it cannot pass a behaviour."""

from pydantic import BaseModel, Field

from farm.runs.results import Severity


class Explanation(BaseModel):
    id: str = Field(description="Of a criterion or a defect")
    text: str


class TasteDecision(BaseModel):
    id: str
    passed: bool
    screenshot: str = Field(description="As the browser tool named it, like shot-1.png")
    reason: str


class ReportedDefect(BaseModel):
    id: str = Field(pattern=r"^[Dd][0-9]+$")
    title: str
    severity: Severity
    cause: str


class ReportedScore(BaseModel):
    dimension: str
    reason: str
    score: int = Field(ge=0, le=10)


class Report(BaseModel):
    causes: list[Explanation] = []
    amended: list[Explanation] = []
    taste: list[TasteDecision] = []
    defects: list[ReportedDefect] = []
    scores: list[ReportedScore] = []
    summary: str = Field(description="Two sentences")


class Critique(BaseModel):
    """The part of a report that needs no checks."""

    scores: list[ReportedScore]
    summary: str = Field(description="What would improve it most, in a few sentences")


def by_id(explanations: list[Explanation]) -> dict[str, str]:
    return {explanation.id.upper(): explanation.text for explanation in explanations}
