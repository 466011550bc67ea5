"""Proves a checkpoint's repository in a fresh container."""

import time

from farm.containers.box import program
from farm.errors import ContainerLost, FarmError
from farm.runs.results import Proof, ProofStep, Verdict
from farm.site import Site


async def prove(site: Site, verdict: Verdict) -> Proof:
    files = site.run.objects.read(site.run.state.checkpoints[verdict.checkpoint].commit, "app")
    async with site.sandbox("proof", files) as box:
        began, log = time.monotonic(), ""
        try:
            await box.run(program("install"))
            await box.run("app check >&2")
        except ContainerLost:
            raise
        except FarmError as error:
            log = str(error)
    step = ProofStep(name="test", command="app check", ok=not log, seconds=time.monotonic() - began, log=log)
    return Proof(checkpoint=verdict.checkpoint, steps=[step])
