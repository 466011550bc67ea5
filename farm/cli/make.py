"""Commands that make a run."""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options

commands = typer.Typer()


@commands.command()
def build(
    prompt: options.Prompt = None,
    file: options.PromptFile = None,
    recipe: options.Recipe = None,
    model: options.Model = None,
    budget: options.Budget = None,
    add: options.Add = None,
    criteria: options.Criteria = None,
    name: options.Name = None,
    out: options.Out = None,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Build an app from a prompt, and judge it."""
    from farm.cli import briefs, launch
    from farm.settings.load import load

    settings = load(set or [], {"recipe": recipe, "model": model, "budget": budget})
    text = briefs.read_prompt(prompt, file, required=True)
    launch.start(*briefs.for_build(text, settings, add or [], criteria, name, out), as_json=json)


@commands.command()
def demo(
    recipe: Annotated[str, typer.Option(metavar="NAME", help="Which bundled build to replay.")] = "app",
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Replay a bundled build through real containers. Needs no key, and costs nothing."""
    from farm.cli import briefs, launch

    launch.start(*briefs.for_demo(recipe, out), as_json=json)


@commands.command("eval")
def evaluate(
    target: Annotated[str, typer.Argument(metavar="RUN|REPO", help="A run, RUN@N for a checkpoint, or a folder.")],
    prompt: options.Prompt = None,
    file: options.PromptFile = None,
    criteria: options.Criteria = None,
    model: options.Model = None,
    budget: options.Budget = None,
    name: options.Name = None,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Judge an existing app against a criteria file, or against criteria derived from a prompt."""
    from farm.cli import briefs, launch
    from farm.settings.load import load

    settings = load(set or [], {"model": model, "budget": budget, "evaluation": "end"})
    text = briefs.read_prompt(prompt, file, required=False)
    source = Path(target) if Path(target).is_dir() else target
    launch.start(*briefs.for_eval(source, text, settings, criteria, name), as_json=json)
