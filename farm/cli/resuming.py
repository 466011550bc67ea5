"""What `resume` does before the run joins the queue again."""

from pathlib import Path
from typing import NoReturn

from farm.cli.launch import NO_OUT, Launch, check
from farm.cli.progress import emit, say
from farm.errors import BadInput
from farm.handoff.destination import require_vacant
from farm.runs import home
from farm.runs.local import Local
from farm.runs.run import Run
from farm.settings.load import load
from farm.settings.model import LOCAL


def resume(launch: Launch, reference: str, budget: float | None, out: Path | None, assignments: list[str]) -> NoReturn:
    owner = home.take(folder := home.find(reference))
    run = Run(folder)
    if run.state.status in home.FINAL:
        owner.close()
        if budget or out or assignments:
            hint = f"`farm export {run.id} DIR` writes its repository, and `farm fork {run.id}` goes on from it."
            raise BadInput(f"Run {run.id} has ended: {run.state.status}.", hint)
        say(f"Run {run.id} has ended, so there is nothing to resume.")
        if not launch.as_json:
            emit(run.id)
        launch.finish(run)
    before = run.settings.model_dump() | {"budget": run.state.asked_budget}
    settings = load(assignments, {"budget": budget}, inherited=before)
    frozen = settings.model_dump(exclude={"budget", *LOCAL})
    if changed := [key for key, value in frozen.items() if value != before[key]]:
        hint = f"A resume can change: {', '.join(sorted(LOCAL))}. For anything else: farm fork {run.id} --set …"
        raise BadInput(f"`{changed[0]}` was fixed when the run was made.", hint)
    if out:
        require_vacant(out)
    ready = check(settings, not run.brief.replay, for_fleet=bool(home.fleet_of(folder)))
    if not ready and launch.detach and out:
        raise BadInput(NO_OUT, f"Leave out --out, and when the run has ended: farm export {run.id} DIR")
    Local.of(settings, str(out.absolute()) if out else run.local.out, run.local.repository).write(folder)
    launch.finish(launch.enqueue(Run(folder), owner, ready, settings.budget))
