"""From evidence to a verdict. No model takes part here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from farm.judging.report import Report, by_id
from farm.runs.results import Criterion, Defect, Finding, Retired, Score, Verdict, weighted
from farm.settings.model import Rubric
from sandbox.protocol import SUBJECT, CheckResult

WORDS = {"failed": "fails", "flaky": "passes only at times", "invalid": "does not count", "skipped": "was skipped"}


def subject_of(name: str) -> str:
    """The id of the criterion or defect that a check is named for. Any other check stands for itself."""
    return "".join(found.groups()).upper() if (found := SUBJECT.search(name)) else name.upper()


def subject(check: CheckResult) -> str:
    return subject_of(check.name)


@dataclass
class Evidence:
    criteria: list[Criterion]
    rubric: Rubric
    earlier_defects: list[Defect] = field(default_factory=list)
    kept: list[CheckResult] = field(default_factory=list)  # as they ran before the evaluator could change them
    checks: list[CheckResult] = field(default_factory=list)
    report: Report | None = None
    screenshots: set[str] = field(default_factory=set)
    sent_back: set[str] = field(default_factory=set)  # flipping checks that the evaluator has had a chance to mend
    weakened: set[str] = field(default_factory=set)  # ids whose new check passes on the old version too

    @property
    def said(self) -> Report:
        return self.report or Report(summary="")

    def of(self, id: str) -> list[CheckResult]:
        return [check for check in self.checks if subject(check) == id]

    def is_failure(self, check: CheckResult) -> bool:
        return check.status == "failed" or (check.status == "flaky" and check.name in self.sent_back)

    def status(self, id: str) -> Literal["passed", "failed", "unchecked"]:
        checks = self.of(id)
        if any(map(self.is_failure, checks)):
            return "failed"
        statuses = {check.status for check in checks}
        return "passed" if "passed" in statuses and "flaky" not in statuses else "unchecked"

    def rewritten(self) -> set[str]:
        """Ids that pass now, after a check that failed on this very checkpoint was changed or removed."""
        ids = {subject(check) for check in self.kept if check.status == "failed"}
        return {id for id in ids if self.status(id) == "passed"}

    def dropped(self) -> dict[str, str]:
        """Failing checks that are gone, and that no criterion or defect on record would miss: their names by id."""
        ids = {criterion.id for criterion in self.criteria} | {defect.id for defect in self.earlier_defects}
        failed = {subject(check): check.name for check in self.kept if check.status == "failed"}
        return {id: name for id, name in failed.items() if id not in ids and not self.of(id)}

    def account(self, id: str, cause: str) -> str:
        lines = [f"{c.name} {WORDS[c.status]}:\n{c.detail}" for c in self.of(id) if c.status in WORDS]
        return "\n".join(filter(None, [cause, *lines]))

    def amendment(self, id: str) -> str:
        return by_id(self.said.amended).get(id, "The evaluator gave no reason.") if id in self.weakened else ""

    def finding(self, criterion: Criterion) -> Finding:
        id, checks, status = criterion.id, self.of(criterion.id), self.status(criterion.id)
        if criterion.taste and status != "failed":
            for decision in self.said.taste:
                if decision.id.upper() == id and (name := decision.screenshot.rpartition("/")[2]) in self.screenshots:
                    decided: Literal["passed", "failed"] = "passed" if decision.passed else "failed"
                    return Finding(criterion=criterion, status=decided, detail=decision.reason, screenshot=name)
            return Finding(criterion=criterion, status="unchecked", detail="No decision with a screenshot.")
        telling = sorted(checks, key=lambda check: check.status == "passed")
        return Finding(
            criterion=criterion,
            status=status,
            detail="" if status == "passed" else self.account(id, by_id(self.said.causes).get(id, "")) or "No check.",
            checks=[check.name for check in checks],
            screenshot=next((name for check in telling for name in check.evidence if name.endswith(".jpg")), ""),
            amended=self.amendment(id),
        )

    def defects(self) -> list[Defect]:
        causes = by_id(self.said.causes)
        known = {defect.id: (defect.title, defect.severity) for defect in self.earlier_defects}
        for reported in self.said.defects:
            known[reported.id.upper()] = (reported.title, reported.severity)
            causes.setdefault(reported.id.upper(), reported.cause)
        # A failing check is never dropped because the report forgot it.
        criteria = {criterion.id for criterion in self.criteria}
        for check in filter(self.is_failure, self.checks):
            if subject(check) not in criteria:
                known.setdefault(subject(check), (f"{check.name} fails", "blocking"))
        for id, name in self.dropped().items():
            if id not in by_id(self.said.amended):
                known[id] = (f"{name} failed, and was removed with no reason", "blocking")
        earlier = {defect.id for defect in self.earlier_defects if defect.status != "unproven"}
        defects = []
        for id, (title, severity) in known.items():
            checked = self.status(id)
            fixed = checked == "passed" and id in earlier
            status: Literal["open", "fixed", "unproven"] = (
                "open" if checked == "failed" else "fixed" if fixed else "unproven"
            )
            detail = self.amendment(id) if fixed else self.account(id, causes.get(id, ""))
            names = [check.name for check in self.of(id)]
            defects.append(Defect(id=id, title=title, severity=severity, status=status, detail=detail, checks=names))
        return defects

    def scores(self) -> list[Score]:
        given = {score.dimension: score for score in self.said.scores} if self.screenshots else {}
        return [
            Score(
                dimension=name,
                score=given[name].score,
                reason=given[name].reason,
                threshold=rule.threshold,
                weight=rule.weight,
            )
            for name, rule in self.rubric.dimensions.items()
            if name in given
        ]

    def problems(self) -> Iterator[str]:
        """What the evaluator still owes."""
        said, causes = self.said, by_id(self.said.causes)
        if not self.report:
            yield "There is no report."
        if not self.screenshots:
            yield "You took no screenshot of this version with the browser tool."
        elif unscored := self.rubric.dimensions.keys() - {score.dimension for score in said.scores}:
            yield f"There is no score for {', '.join(sorted(unscored))}."
        ids = {criterion.id for criterion in self.criteria} | {defect.id for defect in self.earlier_defects}
        ids |= {defect.id.upper() for defect in said.defects}
        for check in self.checks:
            if check.status == "invalid":
                yield f"{check.name} does not count: {check.detail}"
            elif check.status == "flaky":
                yield f"{check.name} passed once and failed once. Mend it, unless the app is at fault:\n{check.detail}"
            elif check.status == "failed" and subject(check) not in ids | causes.keys():
                yield f"{check.name} fails, and is named for no criterion or reported defect."
        for finding in map(self.finding, self.criteria):
            id = finding.criterion.id
            if finding.status == "unchecked" and (finding.criterion.taste or not finding.checks):
                yield f"{id} needs a decision with a screenshot." if finding.criterion.taste else f"{id} has no check."
            elif finding.status == "failed" and finding.checks and id not in causes:
                yield f"{id} fails, and you gave no cause. Give one, or mend a wrong check:\n{finding.detail}"
        for defect in self.defects():
            if defect.status == "unproven":
                yield f"{defect.id} has no check that fails. Write one, or withdraw the defect."
        for id in sorted((self.rewritten() | self.dropped().keys()) - by_id(said.amended).keys()):
            yield f"You changed or removed a failing check of {id}. Say why in `amended`."

    def verdict(self, step: str, checkpoint: int) -> Verdict:
        findings, defects, scores = (
            [self.finding(criterion) for criterion in self.criteria],
            self.defects(),
            self.scores(),
        )

        def blockers(finding_status: str, defect_status: str) -> list[str]:
            musts = [f.criterion.id for f in findings if f.criterion.must and f.status == finding_status]
            return musts + [d.id or d.title for d in defects if d.severity == "blocking" and d.status == defect_status]

        low = [
            f"{score.dimension} ({score.score}, needs {score.threshold})"
            for score in scores
            if score.score < score.threshold
        ]
        if scores and len(scores) == len(self.rubric.dimensions) and weighted(scores) < self.rubric.threshold:
            low.append(f"the weighted score ({weighted(scores):.1f}, needs {self.rubric.threshold:g})")
        reasons = by_id(self.said.amended)
        retired = [
            Retired(id=id, text=name, reason=reasons[id]) for id, name in self.dropped().items() if id in reasons
        ]
        unscored = [name for name in self.rubric.dimensions if name not in {score.dimension for score in scores}]
        unseen = [] if self.report and self.screenshots else ["the evaluator's own look at the app"]
        outcome: Literal["passed", "failed", "unchecked"]
        if failed := blockers("failed", "open") + low:
            outcome, reason = "failed", f"Failed: {', '.join(failed)}."
        elif unchecked := blockers("unchecked", "unproven") + unscored + unseen:
            outcome, reason = "unchecked", f"Unchecked: {', '.join(unchecked)}."
        elif not findings:
            outcome, reason = "passed", f"The weighted score is {weighted(scores):.1f}, in the evaluator's opinion."
        else:
            passed = sum(finding.status == "passed" for finding in findings)
            outcome, reason = "passed", f"{passed} of {len(findings)} criteria passed, every `must` among them."
        return Verdict(
            step=step,
            checkpoint=checkpoint,
            outcome=outcome,
            reason=reason,
            findings=findings,
            defects=defects,
            scores=scores,
            checks=self.checks,
            retired=retired,
            summary=self.said.summary,
        )
