"""The method. Resuming runs this same code: a step that the journal holds returns its recorded result."""

import itertools

from farm.loop.parts import Part
from farm.loop.steps import Steps
from farm.runs.events import Ended
from farm.runs.results import Proof, Verdict

STALLED_AFTER = 2


async def build(steps: Steps) -> Ended:
    await steps.plan()
    for part in await steps.parts():
        await steps.contract(part)
        if shortfall := await build_part(steps, part):
            return Ended(status="failed", reason=f"{part.title}: {shortfall}" if part.slice else shortfall)
    return Ended(status="built" if steps.settings.evaluation == "off" else "passed", reason=steps.best.reason)


async def build_part(steps: Steps, part: Part) -> str:
    """Build and repair until the part passes. Returns what it still lacks."""
    settings, stopped = steps.settings, ""
    feedback: Verdict | Proof | None = None
    rounds: list[Verdict] = []
    for number in itertools.count(1):
        built = await steps.build(part, number, feedback)
        if not built.changed and steps.must_change(part, number):
            stopped = "No progress: the generator changed nothing."
            break
        if settings.self_evaluation and number == 1 and not built.cut_short:
            built = await steps.self_evaluate(part)
        if not part.is_judged:
            if built.cut_short:
                continue
            return ""
        feedback = verdict = await steps.judge(part, number, built.checkpoint)
        if verdict.passed and not settings.all_rounds:
            feedback = await steps.disprove(part, verdict)
            if not feedback:
                return ""
        if not built.cut_short:  # such a round is not used up: the next one finds the budget spent, or raised
            rounds.append(verdict)
        if len(rounds) == settings.rounds:
            break
        if has_stalled(rounds) and not settings.all_rounds:
            stopped = f"{STALLED_AFTER} rounds brought no improvement."
            break
    best = max(reversed(rounds), key=steps.run.state.rank, default=None)
    if not (best and best.passed):
        return f"{stopped} {best.reason if best else ''}".strip()
    proof = await steps.disprove(part, best)
    return proof.reason if proof else ""


async def evaluate(steps: Steps) -> Ended:
    if steps.brief.spec:
        await steps.plan()
    await steps.contract(part := Part())
    verdict = await steps.judge(part, 1, 0)
    return Ended(status="passed" if verdict.passed else "failed", reason=verdict.reason)


def has_stalled(rounds: list[Verdict]) -> bool:
    def progress(verdict: Verdict) -> tuple[bool, int, int, float]:
        blocking = sum(defect.severity == "blocking" and defect.status == "open" for defect in verdict.defects)
        return not verdict.stage.failed_step, verdict.musts_passed, -blocking, verdict.score

    earlier, recent = rounds[:-STALLED_AFTER], rounds[-STALLED_AFTER:]
    return bool(earlier) and max(map(progress, recent)) <= max(map(progress, earlier))
