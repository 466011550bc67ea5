"""The planner turns a short prompt into a product spec, and a spec into sprints or features."""

from pydantic import BaseModel, Field

from farm.agents.conversation import Conversation
from farm.agents.prompting import answer_schema, describe_app, render
from farm.agents.workspace import Workspace
from farm.assets import File
from farm.errors import FarmError
from farm.gateway.caller import Caller
from farm.runs.results import Slice, Slices, Spec
from sandbox.protocol import APP


class Breakdown(BaseModel):
    slices: list[Slice] = Field(min_length=1, max_length=100)


async def converse(workspace: Workspace, step: str, system: str, answer: type[BaseModel] | None = None) -> Conversation:
    site, run = workspace.site, workspace.run
    caller = Caller("planner", step, site.gateway.recording(step))
    tools = ["Read", "Glob", "Grep"] if run.brief.added or run.brief.start != "new" else []
    schema = answer_schema(answer) if answer else None
    return Conversation(site, await workspace.box(), caller, render(system, run), tools, schema=schema)


async def plan(workspace: Workspace, step: str) -> Spec:
    run = workspace.run
    outcome = await (await converse(workspace, step, "planner")).ask(render("plan", run, app=describe_app(run)))
    if not (outcome.finished and (text := outcome.text.strip())):
        raise FarmError("The planner wrote no spec.")
    return await adopt(workspace, step, text)


async def adopt(workspace: Workspace, step: str, text: str) -> Spec:
    """Put a spec in the repository. That of a change goes beside the earlier ones."""
    run = workspace.run
    path = run.state.spec.path if run.state.spec else "docs/spec.md"
    if run.brief.start == "change" and not run.state.spec:
        earlier = run.objects.listing(next(c.tree for c in reversed(run.state.checkpoints) if c.is_inherited))
        path = next(name for n in range(1, len(earlier) + 2) if (name := f"docs/changes/{n}.md") not in earlier)
    await (await workspace.box()).put(APP, {path: File(f"{text}\n".encode())})
    await workspace.checkpoint(step, workspace.latest.session, closing=True)
    return Spec(text=text, path=path)


async def divide(workspace: Workspace, step: str) -> Slices:
    run, planner = workspace.run, await converse(workspace, step, "divider", Breakdown)
    prompt = render("plan", run, app=describe_app(run))
    breakdown = await planner.answer(prompt, Breakdown, f"The planner wrote no list of {run.settings.slices}s.")
    return Slices(slices=breakdown.slices)
