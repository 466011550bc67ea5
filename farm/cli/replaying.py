"""Sets a replay against the run that it repeats."""

from typing import Any

from farm.runs.results import Verdict
from farm.runs.run import Run
from farm.text import printable


def statuses(verdict: Verdict) -> dict[str, str]:
    return {
        "the round": verdict.outcome,
        **{finding.criterion.id: finding.status for finding in verdict.findings},
        **{defect.id: defect.status for defect in verdict.defects},
    }


def differences(original: Run, replay: Run) -> dict[str, Any]:
    then, now = ({v.step: statuses(v) for v in run.state.verdicts} for run in (original, replay))
    verdicts = [
        {
            "phase": step,
            "subject": subject,
            "recorded": status,
            "replayed": now.get(step, {}).get(subject, "not judged"),
        }
        for step, recorded in then.items()
        for subject, status in recorded.items()
        if now.get(step, {}).get(subject) != status and (step in now or subject == "the round")
    ]
    old, new = (run.objects.listing(run.state.checkpoints[-1].tree) for run in (original, replay))
    return {
        "drift": next((notice.text for notice in replay.state.notices if notice.topic == "drift"), None),
        "files": sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path)),
        "verdicts": verdicts,
    }


def as_text(found: dict[str, Any]) -> str:
    lines = [found["drift"] or "No tool answered otherwise than recorded."]
    lines += [f"Files that differ: {', '.join(found['files'])}" if found["files"] else "The files are the same."]
    lines += ["{phase}: {subject} was {recorded}, and is {replayed}.".format(**entry) for entry in found["verdicts"]]
    return printable("\n".join(lines + ["The verdicts are the same."] * (not found["verdicts"])))
