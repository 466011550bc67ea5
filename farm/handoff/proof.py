"""Proves a repository: a clone of it, in a fresh container, does all that its README says."""

import asyncio
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from farm.containers.box import parse, program
from farm.handoff.delivery import MAX_PICTURE_BYTES, Delivery
from farm.handoff.repository import assemble
from farm.handoff.suite import suite_of
from farm.runs.results import Proof, ProofStep, Verdict
from farm.runs.run import Run
from farm.site import Site
from sandbox.protocol import SCREENSHOTS

PICTURE = "first-page.png"
LIMIT_S = 7200  # more than its steps' own limits add up to, so that a step which hangs is the one that is blamed


def request(delivery: Delivery) -> bytes:
    """The last commit alone: a user's earlier ones may be large, or hold secrets."""
    suite = suite_of(delivery).folder
    with tempfile.TemporaryDirectory() as folder:
        history = assemble(delivery, Path(folder))
        asked = {"commit": history.head, "commands": delivery.commands(suite), "suite": suite}
        line = json.dumps(asked | {"picture": not delivery.screenshot})
        return f"{line}\n".encode() + history.pack("--no-walk", history.head)


async def with_proof(site: Site, delivery: Delivery) -> Delivery:
    async with site.sandbox("proof", {}) as box:
        output = await box.run(program("proof"), await asyncio.to_thread(request, delivery), seconds=LIMIT_S)
        steps = [step.model_copy(update={"log": step.log[-8000:]}) for step in parse(list[ProofStep], output)[:20]]
        proof = Proof(checkpoint=delivery.checkpoint.number, steps=steps)
        if proof.failure:
            await site.raise_if_out_of_memory(box, "the proof ran")
        taken = {} if delivery.screenshot else await box.get(SCREENSHOTS, PICTURE)
    picture = taken[PICTURE].content if taken else b""
    return replace(delivery, proof=proof, picture=picture if len(picture) <= MAX_PICTURE_BYTES else b"")


def picture_path(run: Run, checkpoint: int) -> Path:
    return run.evidence(f"proof-{checkpoint}") / PICTURE


async def prove(site: Site, verdict: Verdict) -> Proof:
    """Of the repository that the run delivers if this goes well."""
    run = site.run
    delivery = Delivery(run, run.state.checkpoints[verdict.checkpoint], "passed", run.settings.author)
    proven = await with_proof(site, delivery)
    if proven.picture:
        (path := picture_path(run, verdict.checkpoint)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(proven.picture)
    assert proven.proof
    return proven.proof
