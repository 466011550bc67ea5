"""marks.jsonl: where a person disagrees with the evaluator. `farm calibrate` measures it against these."""

import fcntl
from typing import Literal

from farm.errors import BadInput
from farm.runs.events import Timed
from farm.runs.lines import append_line, whole_lines
from farm.runs.results import StepName, Verdict
from farm.runs.run import Run


class Mark(Timed):
    step: StepName
    subject: str  # a criterion's id, or a dimension of the rubric
    should_be: Literal["passed", "failed"] | int
    reason: str = ""


def read_marks(run: Run) -> list[Mark]:
    """A later mark replaces an earlier one on the same subject."""
    marks = map(Mark.model_validate_json, whole_lines(run.folder / "marks.jsonl"))
    return list({(mark.step, mark.subject): mark for mark in marks}.values())


def add_mark(run: Run, verdict: Verdict, subject: str, should_be: str, reason: str) -> Mark:
    criteria = [finding.criterion.id for finding in verdict.findings]
    dimensions = [score.dimension for score in verdict.scores]
    value: str | int = should_be
    if subject in dimensions:
        if should_be not in map(str, range(11)):
            raise BadInput(f"A score is a whole number from 0 to 10, not `{should_be}`.")
        value = int(should_be)
    elif (subject := subject.upper()) not in criteria:
        raise BadInput(f"{verdict.step} judged no `{subject}`.", f"It judged: {', '.join(criteria + dimensions)}.")
    elif should_be not in ("passed", "failed"):
        raise BadInput(f"A criterion is `passed` or `failed`, not `{should_be}`.")
    mark = Mark.model_validate({"step": verdict.step, "subject": subject, "should_be": value, "reason": reason[:2000]})
    with (path := run.folder / "marks.jsonl").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        append_line(path, mark.model_dump_json().encode(), sum(map(len, whole_lines(path))), durable=True)
    return mark
