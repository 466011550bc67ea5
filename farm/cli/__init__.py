"""The `farm` command. Each command imports what it needs when it is called, so that all of them start fast."""

import gc
import json
import os
import sys
from typing import Annotated

import typer

import farm
from farm.cli import control, fleet, hand_over, look, make, operate, reproduce, tune, watch
from farm.errors import FarmError
from farm.text import printable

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


def main() -> None:
    gc.set_threshold(farm.GC_THRESHOLD)
    try:
        if sys.argv[1:] in (["ls"], ["ls", "--json"]):  # scripts poll it, and Typer's parser takes longer than it does
            watch.ls(json=len(sys.argv) > 2)
        else:
            app(prog_name="farm")
    except FarmError as error:
        print(printable(f"farm: {error}\n{error.hint}").rstrip(), file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"status": "error", "reason": str(error), "hint": error.hint}))
        sys.exit(error.exit_code)
    except Exception:
        # Python's own exit code for a crash is 1, which would read as an app that failed.
        sys.excepthook(*sys.exc_info())
        sys.exit(FarmError.exit_code)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
