"""`farm export`."""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options

commands = typer.Typer()
PROOF_HELP = "Prove the repository in a fresh container. Default: unless the run has done so already."


@commands.command()
def export(
    run: options.CheckpointName,
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    author: Annotated[str | None, typer.Option(metavar="'NAME <EMAIL>'", help="Who the commits are by.")] = None,
    proof: Annotated[bool | None, typer.Option("--proof/--no-proof", help=PROOF_HELP, show_default=False)] = None,
    json: options.Json = False,
) -> None:
    """Write a run's app as a git repository, and prove that a fresh clone of it works. Exits 1 if it does not."""
    from farm.cli import exporting

    raise typer.Exit(exporting.export(run, target, author, proof, json))
