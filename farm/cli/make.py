"""Commands that make a run."""

import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli import options

if TYPE_CHECKING:
    from farm.settings.model import Settings

commands = typer.Typer()


def print_settings(settings: "Settings", as_json: bool) -> None:
    """As lines that a farm.toml or a recipe could hold."""
    from farm.agents.prompting import validate_prompts
    from farm.settings.load import flatten

    validate_prompts(settings.prompts)
    resolved = settings.model_dump(mode="json")
    lines = [
        f"# {key} is not set" if value is None else f"{key} = {jsonlib.dumps(value, ensure_ascii=False)}"
        for key, value in flatten(resolved)
    ]
    print(jsonlib.dumps(resolved) if as_json else "\n".join(lines))


@commands.command()
def build(
    prompt: options.Prompt = None,
    file: options.PromptFile = None,
    spec: options.Spec = None,
    recipe: options.Recipe = None,
    model: options.Model = None,
    budget: options.Budget = None,
    add: options.Add = None,
    criteria: options.Criteria = None,
    origin: Annotated[
        Path | None, typer.Option("--from", metavar="REPO", help="Change this app. The work arrives as a new branch.")
    ] = None,
    name: options.Name = None,
    out: options.Out = None,
    detach: options.Detach = False,
    set: options.Set = None,
    dry_run: options.DryRun = False,
    json: options.Json = False,
) -> None:
    """Build an app from a prompt, and judge it."""
    if not (dry_run or detach):
        options.ask_for_mirrors()
    from farm.settings.load import load

    settings = load(set or [], {"recipe": recipe, "model": model, "budget": budget})
    if dry_run:
        print_settings(settings, json)
        return
    from farm.cli import briefs
    from farm.cli.launch import Launch

    request = briefs.Request(briefs.read_prompt(prompt, file, not spec), spec, add or [], criteria, name, out)
    Launch(json, detach).submit(
        name, lambda: briefs.for_change(request, settings, origin) if origin else briefs.for_build(request, settings)
    )


@commands.command()
def demo(
    recipe: Annotated[str, typer.Option(metavar="NAME", help="Which bundled build to replay: app or design.")] = "app",
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Replay a bundled build through real containers. Needs no key, and costs nothing."""
    from farm.cli import briefs
    from farm.cli.launch import Launch

    Launch(json).submit(None, lambda: briefs.for_demo(recipe, out))


@commands.command("eval")
def evaluate(
    target: Annotated[str, typer.Argument(metavar="RUN|REPO", help="A run, RUN@N for a checkpoint, or a folder.")],
    prompt: options.Prompt = None,
    file: options.PromptFile = None,
    criteria: options.Criteria = None,
    model: options.Model = None,
    budget: options.Budget = None,
    name: options.Name = None,
    detach: options.Detach = False,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Judge an existing app against a criteria file, or against criteria derived from a prompt."""
    from farm.cli import briefs
    from farm.cli.launch import Launch
    from farm.settings.criteria import read_criteria
    from farm.settings.load import load

    wanted = read_criteria(criteria)
    settings = load(set or [], {"model": model, "budget": budget, "evaluation": "end", "checks": bool(wanted) or None})
    text = briefs.read_prompt(prompt, file, required=False)
    source = Path(target) if Path(target).is_dir() else target
    Launch(json, detach).submit(name, lambda: briefs.for_eval(source, text, settings, wanted, name))


@commands.command()
def fork(
    run: options.CheckpointName,
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="What to add or change.")] = None,
    file: options.PromptFile = None,
    spec: options.Spec = None,
    recipe: Annotated[str | None, typer.Option(metavar="NAME", help="A recipe's name, or a TOML file.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="A model id or alias.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that the fork may cost.")] = None,
    add: options.Add = None,
    criteria: options.Criteria = None,
    name: options.Name = None,
    out: options.Out = None,
    detach: options.Detach = False,
    set: options.Set = None,
    dry_run: options.DryRun = False,
    json: options.Json = False,
) -> None:
    """Start a new run from a checkpoint, with a follow-up request or other settings. The rest is the parent's."""
    from farm.cli import briefs
    from farm.cli.launch import Launch

    request = briefs.Request(briefs.read_prompt(prompt, file, False), spec, add or [], criteria, name, out)
    flags = {"recipe": recipe, "model": model, "budget": budget}
    if dry_run:
        print_settings(briefs.for_fork(request, run, set or [], flags).brief.settings, json)
        return
    Launch(json, detach).submit(name, lambda: briefs.for_fork(request, run, set or [], flags))


@commands.command()
def replay(run: options.RunName, name: options.Name = None, json: options.Json = False) -> None:
    """Execute a run's recorded replies again in fresh containers, with no key. Exits 1 if a verdict differs."""
    from farm.cli import briefs, launch, replaying, views
    from farm.cli.progress import emit, say
    from farm.runs.run import Run

    original = Run.find(run)
    replayed = launch.Launch(json).start(briefs.for_replay(original, name))
    details, found = replayed.details(), replaying.differences(original, replayed)
    say(f"{views.ending(details)}\n\n{replaying.as_text(found)}")
    if json:
        emit(jsonlib.dumps(details | {"differences": found}))
    code = launch.exit_code(replayed)
    has_run_its_course = code < 2 or any(notice.topic == "recording-ends" for notice in replayed.state.notices)
    raise typer.Exit(int(bool(found["verdicts"])) if has_run_its_course else code)
