"""The geometry of the charts, in percent. The templates draw them as SVG."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from farm.ui.history import History

ROLES = ("planner", "generator", "evaluator", "stage", "app")
SAMPLES = 200


class Strip(NamedTuple):
    phase: Any
    x: float
    width: float


class Layer(NamedTuple):
    role: str
    usd: float
    points: str


def strips(phases: Iterable[Any]) -> list[Strip]:
    """Of anything with `seconds`."""
    listed, x, laid = list(phases), 0.0, []
    total = sum(phase.seconds for phase in listed) or 1
    for phase in listed:
        laid.append(Strip(phase, round(x, 2), round(width := 100 * phase.seconds / total, 2)))
        x += width
    return laid


def posts(run: History) -> dict[int, float]:
    total = run.state.seconds or 1
    return {number: round(min(100, 100 * at / total), 2) for number, at in run.checkpoint_seconds.items()}


def layers(run: History) -> list[Layer]:
    """What was spent so far, stacked by role, from the lowest layer up."""
    seconds, total = run.state.seconds or 1, sum(payment.usd for payment in run.payments)
    paid = {role: [0.0] * (SAMPLES + 1) for role in ROLES}
    for payment in run.payments:
        paid[payment.role][min(SAMPLES, int(SAMPLES * payment.seconds / seconds))] += payment.usd
    height, stacked = [0.0] * (SAMPLES + 1), []
    for role in (role for role in ROLES if any(paid[role])):
        so_far, points = 0.0, ["0,100"]
        for sample, usd in enumerate(paid[role]):
            so_far += usd
            height[sample] += so_far
            points.append(f"{100 * sample / SAMPLES:g},{100 - 100 * height[sample] / total:.1f}")
        stacked.append(Layer(role, so_far, " ".join([*points, "100,100"])))
    return stacked
