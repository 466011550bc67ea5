"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def ask_for_mirrors() -> None:
    """pip and npm take as long to answer as a command takes to import, so they are asked first."""
    from farm.containers import host

    host.ask_clients()


def known_runs(incomplete: str) -> list[str]:
    from farm.runs import home

    names = (name for folder in home.folders() for name in (home.name_of(folder), folder.name))
    return [name for name in names if name and name.startswith(incomplete)]


RUN_HELP = "A run's name, its id, or a unique prefix of either."
RunName = Annotated[str, Argument(metavar="RUN", help=RUN_HELP, autocompletion=known_runs)]
RunNames = Annotated[list[str], Argument(metavar="RUN", help=RUN_HELP, autocompletion=known_runs)]
CheckpointName = Annotated[
    str, Argument(metavar="RUN[@N]", help="Checkpoint N of a run. Default: its result.", autocompletion=known_runs)
]
Detach = Annotated[bool, Option("--detach", help="Go on in the background, and print the run's id.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the resolved settings, and start nothing.")]
Spec = Annotated[Path | None, Option(metavar="FILE", help="A finished spec, in place of the planner's.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Prompt = Annotated[str | None, Argument(metavar="PROMPT", help="What the app should be.", show_default=False)]
PromptFile = Annotated[
    Path | None, Option("--file", "-f", metavar="FILE", help="Read the prompt from a file; - is stdin.")
]
Recipe = Annotated[str | None, Option(metavar="NAME", help="A recipe's name, or a TOML file. Default: app.")]
Model = Annotated[str | None, Option(metavar="ID", help="A model id, or opus, sonnet, haiku or fable. Default: opus.")]
Budget = Annotated[float | None, Option(metavar="USD", help="The most that the run may cost. Default: 150.")]
Add = Annotated[list[Path] | None, Option(metavar="PATH", help="Put a file or folder in the app, under assets/.")]
Criteria = Annotated[
    Path | None, Option(metavar="FILE", help="Markdown: each list item is a criterion that must pass.")
]
Name = Annotated[str | None, Option(metavar="NAME", help="A name for the run.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the repository to this new or empty folder.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting.")]
