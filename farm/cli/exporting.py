"""What `export` does. It reads the run and never writes to it, so the run may still be going."""

import asyncio
import json
import secrets
from pathlib import Path

from farm.cli.progress import emit, say
from farm.cli.table import table
from farm.errors import FarmError
from farm.handoff import export as handoff
from farm.handoff.delivery import Delivery
from farm.handoff.destination import require_vacant
from farm.handoff.proof import with_proof
from farm.loop.preflight import preflight
from farm.runs.results import Proof
from farm.runs.run import find_checkpoint
from farm.settings.load import load
from farm.site import labels, open_site
from farm.text import duration, one_line


async def proven(delivery: Delivery) -> Delivery:
    run = delivery.run
    try:
        await preflight(run.settings, live=False, progress=say)
        say("Proving the repository in a fresh container.")
        # Under a label of its own, since a run that ends removes all containers that have the run's.
        async with open_site(run, None, say, labels(f"{run.id}-export-{secrets.token_hex(2)}")) as site:
            return await with_proof(site, delivery)
    except FarmError as error:
        raise FarmError(str(error), f"{error.hint} Nothing was written. --no-proof needs no Docker.".strip()) from error


def account(proof: Proof) -> str:
    rows = [(s.name, "ok" if s.ok else "FAILED", duration(s.seconds), one_line(s.command, 80)) for s in proof.steps]
    return "\n".join([table(rows, right=[2]), *([proof.failure.log] if proof.failure else []), proof.reason])


def export(reference: str, target: Path, author: str | None, proof: bool | None, as_json: bool) -> int:
    run, checkpoint = find_checkpoint(reference)
    require_vacant(target)
    now = load([], {"author": author, "proof": proof})
    author = now.author if "author" in now.model_fields_set else run.settings.author
    delivery = handoff.delivery_of(run, checkpoint, run.state.status, author)
    if proof or (now.proof and not delivery.proof):
        delivery = asyncio.run(proven(delivery))
    elif delivery.proof:
        say("The run has proved this repository already. --proof does it again.")
    commit, result = handoff.export(delivery, target), delivery.proof
    say(account(result) if result else "The repository was not proved.")
    say(f"The repository is in {target}")
    if as_json:
        written = {"id": run.id, "checkpoint": checkpoint.number, "out": str(target.absolute()), "commit": commit}
        steps = [step.model_dump() for step in result.steps] if result else None
        emit(json.dumps(written | {"proved": bool(result and not result.failure), "steps": steps}))
    return int(bool(result and result.failure))
