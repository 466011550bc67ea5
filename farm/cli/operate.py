"""Commands that look after the farm itself."""

import json as jsonlib
from typing import Annotated

import typer

from farm.cli import options

commands = typer.Typer()


@commands.command()
def rm(runs: options.RunNames, json: options.Json = False) -> None:
    """Delete runs, and any containers that they left."""
    from farm.cli.upkeep import remove
    from farm.runs import home

    folders = list(dict.fromkeys(map(home.find, runs)))
    for folder in folders:
        remove(folder)
    if json:
        print(jsonlib.dumps({"removed": [folder.name for folder in folders]}))


@commands.command()
def gc(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be removed, and remove nothing.")] = False,
    json: options.Json = False,
) -> None:
    """Remove orphaned containers, unused farm images and abandoned drafts. Unsaved work is left, and named."""
    from dataclasses import asdict

    from farm.cli.progress import say
    from farm.cli.table import table
    from farm.snapshots.leftovers import collect

    found = list(collect(dry_run))
    verbs = {True: "would remove" if dry_run else "removed", False: "left"}
    if json:
        print(jsonlib.dumps({"dry_run": dry_run, "found": list(map(asdict, found))}))
    elif found:
        print(table([[verbs[entry.removed], entry.kind, entry.name, entry.reason] for entry in found]))
    else:
        say("There is nothing to remove.")


@commands.command()
def doctor(
    build: Annotated[bool, typer.Option("--build", help="Build the images now, if they are missing.")] = False,
    json: options.Json = False,
) -> None:
    """Check everything that a build needs, and say how to mend what is missing."""
    from farm.cli.table import table
    from farm.cli.upkeep import examine

    findings = list(examine(build))
    if json:
        print(jsonlib.dumps([finding._asdict() for finding in findings]))
    else:
        print(table([[finding.state, finding.subject, finding.text] for finding in findings]))
    raise typer.Exit(4 if any(finding.state == "fault" for finding in findings) else 0)
