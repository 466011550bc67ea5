"""What happens to a run from its turn in the queue to the user's command at its end."""

import asyncio
import json
import os
import subprocess
import sys
from typing import BinaryIO

from farm.loop.controller import Controller
from farm.loop.preflight import Ready
from farm.runs import inbox
from farm.runs.events import Ended, Event, Replayed, Reserved, StepFinished
from farm.runs.queue import Admission
from farm.runs.run import Run


def conduct(run: Run, owner: BinaryIO, admission: Admission, ready: Ready | None) -> None:
    def let_the_next_start(event: Event) -> None:
        if isinstance(event, Reserved | Replayed | StepFinished):
            admission.has_started()

    run.listeners.append(let_the_next_start)
    resume, group = f"farm resume {run.id}", run.settings.group
    with owner, admission:
        try:
            if admission.withdrawn:
                run.append(Ended(status="stopped", reason=admission.withdrawn, hint=resume))
            elif group.budget and admission.budget <= run.state.committed_usd:
                reason = f"The group `{group.name}` has used its ${group.budget:g}."
                run.append(
                    Ended(status="stopped", reason=reason, hint=f"{resume} --set group.budget={group.budget * 2:g}")
                )
            else:
                if admission.budget < run.state.budget:
                    run.notice("group", f"The group `{group.name}` has only ${admission.budget:.2f} left for this run.")
                asyncio.run(Controller(run, ready, admission.budget).carry_out())
        finally:
            admission.settle(run.state.committed_usd)
            inbox.forget_stop(run.folder)
    if run.settings.on_end:
        call_on_end(run, run.settings.on_end)


def call_on_end(run: Run, command: str) -> None:
    """The run is free by now, so the command can export, resume or remove it. Nothing is pasted into the command."""
    variables = {"FARM_RUN": run.id, "FARM_RUN_NAME": run.brief.name or "", "FARM_RUN_STATUS": run.state.status}
    summary = json.dumps(run.details()).encode()
    if code := subprocess.run(
        command, shell=True, input=summary, stdout=sys.stderr, env=os.environ | variables
    ).returncode:
        print(f"farm: the on_end command exited with {code}.", file=sys.stderr)
