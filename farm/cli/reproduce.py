"""Commands that carry a run to another machine, and that go back into a checkpoint."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options

commands = typer.Typer()


@commands.command()
def snapshot(
    run: options.RunName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A file that does not exist yet.")],
    images: Annotated[bool, typer.Option("--images", help="Include the images that the run ran on.")] = False,
    json: options.Json = False,
) -> None:
    """Write a run to one file: its code, data, conversations and evidence. It may be running."""
    from farm.cli.progress import say
    from farm.runs.run import Run
    from farm.snapshots.save import save

    save(found := Run.find(run), output, images)
    size, count = output.stat().st_size, len(found.state.checkpoints)
    say(f"Run {found.id}, with checkpoints 0 to {count - 1}, is in {output} ({size / 1e6:.1f} MB).")
    if json:
        print(jsonlib.dumps({"id": found.id, "file": str(output.absolute()), "bytes": size, "images": images}))


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `farm snapshot` wrote.")],
    name: Annotated[str | None, typer.Option(metavar="NAME", help="Another name for the run.")] = None,
    trust_images: Annotated[
        bool, typer.Option("--trust-images", help="Load the file's images into Docker, and use them for this run.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Load a snapshot, and print its run's id. A later snapshot of the same run updates it."""
    from farm.cli.restoring import restore

    restore(file, name, trust_images, json)


@commands.command("open")
def open_app(
    run: options.CheckpointName,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="Default: a free one.", show_default=False)
    ] = 0,
    json: options.Json = False,
) -> None:
    """Serve a checkpoint's app with its data on loopback, until Ctrl-C. Prints its URL."""
    options.ask_for_mirrors()
    from farm.cli.progress import emit, say
    from farm.cli.signals import until_signalled
    from farm.runs.run import find_checkpoint
    from farm.snapshots.visit import serve

    found, checkpoint = find_checkpoint(run)

    def ready(url: str) -> None:
        emit(jsonlib.dumps({"url": url, "id": found.id, "checkpoint": checkpoint.number}) if json else url)
        say(f"Serving checkpoint {checkpoint.number} of {found.id}. Ctrl-C ends it, and throws away what you changed.")

    until_signalled(serve(found, checkpoint, port, say, ready))


@commands.command()
def shell(
    run: options.CheckpointName,
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help="Default: bash.")] = None,
) -> None:
    """Open a terminal in a copy of a checkpoint, or run one command there and exit with its code."""
    options.ask_for_mirrors()
    from farm.cli.progress import say
    from farm.cli.signals import until_signalled
    from farm.runs.run import find_checkpoint
    from farm.snapshots.shell import shell

    raise typer.Exit(until_signalled(shell(*find_checkpoint(run), command or [], say)))
