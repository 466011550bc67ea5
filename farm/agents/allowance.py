"""How much of a run's money and time the generator may use, so that whatever it builds can still be judged."""

from farm.errors import BudgetSpent
from farm.runs.run import Run
from farm.text import duration

FIRST_BUILD_SHARE = 0.6
WRAP_UP_SHARE = 0.85
TIME_FOR_JUDGING = 0.15


def held_back(run: Run) -> float:
    budget = run.state.budget
    return 0 if run.settings.evaluation == "off" else min(max(budget / 10, 5), budget / 2)


def time_held_back(run: Run) -> float:
    return 0 if run.settings.evaluation == "off" else (run.settings.time_limit or 0) * TIME_FOR_JUDGING


def should_wrap_up(run: Run, first_build: bool) -> bool:
    limits = [(run.state.committed_usd, run.state.budget, held_back(run))]
    if run.settings.time_limit:
        limits.append((run.state.seconds_by_now, run.settings.time_limit, time_held_back(run)))
    return any(
        used >= min((limit - kept) * WRAP_UP_SHARE, limit * FIRST_BUILD_SHARE if first_build else limit)
        for used, limit, kept in limits
    )


def require_time(run: Run, kept: float = 0) -> None:
    if (limit := run.settings.time_limit) and run.state.seconds_by_now >= limit - kept:
        message = f"{duration(run.state.seconds_by_now)} is used of the time limit of {duration(limit)}"
        hint = f"farm resume {run.id} --set time_limit={duration(limit * 2)}"
        raise BudgetSpent(f"{message}{', and the rest is kept for judging' if kept else ''}.", hint)
