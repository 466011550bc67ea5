"""The method. Resuming runs this same code: a step that the journal holds returns its recorded result."""

import itertools

from farm.loop.steps import Steps
from farm.runs.events import Ended
from farm.runs.results import Verdict

STALLED_AFTER = 2


async def build(steps: Steps) -> Ended:
    spec = await steps.plan()
    contract = await steps.contract(spec)
    verdict: Verdict | None = None
    rounds: list[Verdict] = []
    for number in itertools.count(1):
        built = await steps.build(number, spec, contract, verdict)
        if not built.changed:
            return Ended(status="failed", reason=f"No progress: the generator changed nothing. {best(rounds)}".strip())
        verdict = await steps.judge(number, built.checkpoint, spec, contract)
        if verdict.passed:
            return Ended(status="built" if steps.settings.evaluation == "off" else "passed", reason=verdict.reason)
        if not built.cut_short:  # such a round is not used up: the next one finds the budget spent, or raised
            rounds.append(verdict)
        if len(rounds) == steps.settings.rounds:
            break
        if has_stalled(rounds):
            return Ended(status="failed", reason=f"{STALLED_AFTER} rounds brought no improvement. {best(rounds)}")
    return Ended(status="failed", reason=best(rounds))


async def evaluate(steps: Steps) -> Ended:
    verdict = await steps.judge(1, 0, None, await steps.contract(None))
    return Ended(status="passed" if verdict.passed else "failed", reason=verdict.reason)


def best(rounds: list[Verdict]) -> str:
    return max(reversed(rounds), key=lambda verdict: verdict.rank).reason if rounds else ""


def has_stalled(rounds: list[Verdict]) -> bool:
    def progress(verdict: Verdict) -> tuple[bool, int, int, float]:
        blocking = sum(defect.severity == "blocking" and defect.status == "open" for defect in verdict.defects)
        return not verdict.stage.failed_step, verdict.musts_passed, -blocking, verdict.score

    earlier, recent = rounds[:-STALLED_AFTER], rounds[-STALLED_AFTER:]
    return bool(earlier) and max(map(progress, recent)) <= max(map(progress, earlier))
