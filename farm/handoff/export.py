"""Delivers a run's work: as a new repository, and as a branch in the one that it came from."""

import asyncio
import tempfile
from pathlib import Path

from farm.errors import FarmError
from farm.handoff.delivery import Delivery
from farm.handoff.destination import filling
from farm.handoff.origin import add_branch
from farm.handoff.proof import picture_path, with_proof
from farm.handoff.repository import assemble
from farm.runs.events import Checkpoint, Ended, Status
from farm.runs.run import Run
from farm.site import Site


def delivery_of(run: Run, checkpoint: Checkpoint, status: Status, author: str) -> Delivery:
    """With the proof that the journal holds, if it holds one."""
    number = checkpoint.number
    picture = path.read_bytes() if (path := picture_path(run, number)).exists() else b""
    is_result = number == run.state.result.number
    return Delivery(run, checkpoint, status if is_result else None, author, run.state.proof_of(number), picture)


def export(delivery: Delivery, target: Path) -> str:
    """Returns the repository's last commit."""
    with filling(target) as draft:
        (history := assemble(delivery, draft)).check_out()
    return history.head


def branch(delivery: Delivery, repository: Path) -> str:
    brief = delivery.run.brief
    names = [f"farm/{brief.name or brief.id}", f"farm-{brief.id}"]
    with tempfile.TemporaryDirectory() as folder:
        history = assemble(delivery, Path(folder))
        return add_branch(repository, names, history.head, history.pack(history.head, f"^{brief.base}"))


async def deliver(site: Site, ending: Ended) -> None:
    """The last thing that a run does before `ending` is journaled, so that a resume does it if this did not."""
    run = site.run
    out, repository = run.local.out, run.local.repository
    if not (out or repository) or any(notice.topic == "delivered" for notice in run.state.notices):
        return
    delivery, report = delivery_of(run, run.state.result, ending.status, run.settings.author), []
    if run.settings.proof and not delivery.proof:  # the loop proves only what has passed
        delivery = await with_proof(site, delivery)
        report += [delivery.proof.reason] if delivery.proof else []
    try:
        if repository:
            name = await asyncio.to_thread(branch, delivery, Path(repository))
            report.append(f"The work is on the branch {name} of {repository}")
        if out:
            await asyncio.to_thread(export, delivery, Path(out))
            report.append(f"The repository is in {out}")
    except FarmError as error:
        raise FarmError(str(error), f"The work is safe. Take it with: farm export {run.id} DIR") from error
    run.notice("delivered", "\n".join(report))
