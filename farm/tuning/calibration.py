"""Measures the evaluator against the marks that people left on its verdicts."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from farm.runs.brief import Brief
from farm.runs.creation import Submission
from farm.runs.marks import Mark, read_marks
from farm.runs.results import Verdict
from farm.runs.run import Run
from farm.settings.model import Settings
from farm.text import one_line

SCORE_TOLERANCE = 1


@dataclass(frozen=True)
class Case:
    run: Run
    verdict: Verdict
    marks: list[Mark]

    def submission(self, current: Settings) -> Submission:
        """The same checkpoint and criteria, for an evaluator that has today's prompts and none of the old checks."""
        run, then = self.run, self.run.settings
        rubric = current.rubric if current.rubric.dimensions.keys() == then.rubric.dimensions.keys() else then.rubric
        brief = Brief(
            job="eval",
            start="continue",
            prompt=run.brief.prompt,
            spec=run.state.spec.text if run.state.spec else "",
            kept=[finding.criterion for finding in self.verdict.findings],
            settings=current.model_copy(update={"rubric": rubric, "checks": then.checks, "audit": then.audit}),
        )
        return Submission(brief, run.objects.read(run.state.checkpoints[self.verdict.checkpoint].tree))

    def examples(self) -> list[str]:
        seen = {score.dimension: f"{score.reason} That was scored {score.score}" for score in self.verdict.scores}
        seen |= {f.criterion.id: f'The criterion "{f.criterion.text}" was {f.status}' for f in self.verdict.findings}
        return [
            one_line(
                f'For "{one_line(self.run.brief.prompt)}": {seen[mark.subject]}; the right answer is '
                f"{mark.subject * isinstance(mark.should_be, int)} {mark.should_be}. {mark.reason}",
                1500,
            )
            for mark in self.marks
        ]


def cases(runs: list[Run]) -> list[Case]:
    return [
        Case(run, verdict, own)
        for run in runs
        for verdict in run.state.verdicts
        if (own := [mark for mark in read_marks(run) if mark.step == verdict.step])
    ]


def answers(verdict: Verdict | None) -> dict[str, str | int]:
    if not verdict:
        return {}
    return {**{f.criterion.id: f.status for f in verdict.findings}, **{s.dimension: s.score for s in verdict.scores}}


def outcome(wanted: str | int, given: str | int | None) -> str:
    if given in (None, "unchecked"):
        return "not judged"
    if isinstance(wanted, int) and isinstance(given, int):
        return "agrees" if abs(given - wanted) <= SCORE_TOLERANCE else "too high" if given > wanted else "too low"
    return "agrees" if given == wanted else "missed defect" if wanted == "failed" else "false alarm"


def measure(judged: list[tuple[Case, Run]]) -> dict[str, Any]:
    rows = [
        {
            "run": case.run.id,
            "phase": mark.step,
            "subject": mark.subject,
            "before": answers(case.verdict).get(mark.subject),
            "marked": mark.should_be,
            "now": (now := answers(again.state.best).get(mark.subject)),
            "outcome": outcome(mark.should_be, now),
            "judged_by": again.id,
        }
        for case, again in judged
        for mark in case.marks
    ]
    counts = Counter(row["outcome"] for row in rows)
    return {
        "marks": rows,
        "agreed": counts["agrees"],
        "missed_defects": counts["missed defect"],
        "false_alarms": counts["false alarm"],
        "cost_usd": round(sum(again.state.cost_usd for _, again in judged), 6),
    }
