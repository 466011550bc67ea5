"""The planner turns a short prompt into a product spec."""

from farm.agents.conversation import Conversation
from farm.agents.prompting import render
from farm.agents.workspace import Workspace
from farm.assets import File
from farm.errors import FarmError
from farm.gateway.caller import Caller
from farm.runs.results import Spec
from sandbox.protocol import APP

SPEC_FILE = "docs/spec.md"


async def plan(workspace: Workspace, step: str) -> Spec:
    site, run, box = workspace.site, workspace.run, await workspace.box()
    caller = Caller("planner", step, site.gateway.recording(step))
    tools = ["Read", "Glob"] if run.brief.added else []
    planner = Conversation(site, box, caller, render("planner", run), tools)
    outcome = await planner.ask(render("plan", run))
    if not (outcome.finished and (text := outcome.text.strip())):
        raise FarmError("The planner wrote no spec.")
    await box.put(APP, {SPEC_FILE: File(f"{text}\n".encode())})
    await workspace.checkpoint(step, workspace.latest.session, closing=True)
    return Spec(text=text)
