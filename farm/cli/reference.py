"""Prints the command reference, docs/commands.md, from the commands themselves."""

import re
from collections.abc import Iterator
from typing import Any

import typer

from farm.cli.parser import app

TYPE = r" <[a-z].*>$"
NO_BRACES = str.maketrans("", "", "{}")


def row(flag: str, text: str) -> str:
    cells = (
        f"`{re.sub(TYPE, '', flag)}`",
        " ".join(text.removesuffix("[required]").split()),
    )
    return "\n| {} | {} |".format(*(cell.replace("|", "\\|") for cell in cells))


def sections(command: Any, context: Any) -> Iterator[str]:
    for name, child in getattr(command, "commands", {}).items():
        inner = typer.Context(child, info_name=name, parent=context)
        if hasattr(child, "commands"):
            yield from sections(child, inner)
        elif not child.hidden:
            usage = " ".join([inner.command_path, *child.collect_usage_pieces(inner)]).translate(NO_BRACES)
            records = filter(None, (parameter.get_help_record(inner) for parameter in child.params))
            rows = "".join(row(flag, text) for flag, text in records if text)
            yield f"## {inner.command_path}\n\n`{usage}`\n\n{child.help}" + f"\n\n| | |\n|---|---|{rows}" * bool(rows)


def reference() -> str:
    root = typer.main.get_command(app)
    head = "# Commands\n\nGenerated from the commands' own help. Exit codes and JSON are in [scripts](scripts.md)."
    return "\n\n".join([head, *sections(root, typer.Context(root, info_name="farm"))])


if __name__ == "__main__":
    print(reference())
