"""Commands that stop, resume and steer runs."""

import json as jsonlib
from typing import Annotated

import typer

from farm.cli import options

commands = typer.Typer()


@commands.command()
def stop(runs: options.RunNames, json: options.Json = False) -> None:
    """Stop runs after a checkpoint, and wait until they have stopped."""
    from farm.cli.waiting import wait_for
    from farm.runs import home, inbox

    folders = list(dict.fromkeys(map(home.find, runs)))
    for folder in folders:
        inbox.ask_to_stop(folder)
    wait_for(folders)
    stopped = list(map(home.listed, folders))
    print(jsonlib.dumps(stopped) if json else "\n".join(f"{run['id']} {run['status']}" for run in stopped))


@commands.command()
def resume(
    run: options.RunName,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="A new ceiling for the whole run.")] = None,
    out: options.Out = None,
    detach: options.Detach = False,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Go on from a run's last checkpoint. Finished steps are not done or paid for again."""
    from farm.cli.launch import Launch
    from farm.cli.resuming import resume

    resume(Launch(json, detach), run, budget, out, set or [])


@commands.command()
def steer(
    run: options.RunName,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What the agent should know or do.")],
    json: options.Json = False,
) -> None:
    """Send a message to the working agent. It arrives with the result of its next tool call."""
    from farm.runs import home, inbox

    inbox.steer(folder := home.find(run), text)
    if json:
        print(jsonlib.dumps(home.listed(folder)))
