"""All the commands. Each imports what it needs when it is called, so that all of them start fast."""

from typing import Annotated

import typer

import farm
from farm.cli import control, fleet, hand_over, look, make, operate, reproduce, tune, watch

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (
    make.commands,
    watch.commands,
    look.commands,
    control.commands,
    reproduce.commands,
    hand_over.commands,
    tune.commands,
    operate.commands,
    fleet.commands,
):
    app.add_typer(commands)


def show_version(wanted: bool) -> None:
    if wanted:
        print(f"farm {farm.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn a prompt into a tested repository, built in a Docker sandbox."""
