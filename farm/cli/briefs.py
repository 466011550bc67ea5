"""Turns what the user typed into a run's brief and its first files, or into one clear refusal."""

import json
import re
from pathlib import Path
from typing import Any

from farm.assets import DEMOS, SCAFFOLD, Files, read_folder
from farm.errors import BadInput
from farm.handoff.destination import require_vacant
from farm.runs.brief import NAME, Brief
from farm.runs.inputs import read_added, read_working_tree
from farm.runs.run import find_checkpoint
from farm.settings.criteria import read_criteria
from farm.settings.load import load
from farm.settings.model import Settings
from farm.text import read_text

MANIFEST_EXAMPLE = """Add one like this, with a `start` that listens on $PORT:
[app]
install = "npm ci"
build = "npm run build"
start = "npx vite preview --port $PORT\""""


def read_prompt(prompt: str | None, file: Path | None, required: bool) -> str:
    if prompt is not None and file:
        raise BadInput("There are two prompts.", "Give the prompt as an argument or with -f, not both.")
    text = (read_text(file) if file else prompt or "").strip()
    if not text and (required or file):
        raise BadInput("The prompt is empty.", 'Say what to build: farm build "A kanban board for a small team"')
    if re.search("[\ud800-\udfff]", text):
        raise BadInput("The prompt is not UTF-8 text.")
    return text


def new_brief(name: str | None, out: Path | None, **fields: Any) -> Brief:
    if name is not None and not re.fullmatch(NAME, name):
        raise BadInput(
            f"`{name}` cannot be a run's name.", "Use up to 80 letters, digits, dots, dashes and underscores."
        )
    if out:
        require_vacant(out)
    return Brief(name=name, out=str(out.absolute()) if out else None, **fields)


def for_build(
    prompt: str, settings: Settings, add: list[Path], criteria: Path | None, name: str | None, out: Path | None
) -> tuple[Brief, Files]:
    added = read_added(add)
    brief = new_brief(name, out, prompt=prompt, settings=settings, criteria=read_criteria(criteria), added=list(added))
    return brief, read_folder(SCAFFOLD) | {path: file for files in added.values() for path, file in files.items()}


def for_demo(recipe: str, out: Path | None) -> tuple[Brief, Files, Path]:
    demos = {folder.name: folder for folder in DEMOS.iterdir()}
    if recipe not in demos:
        raise BadInput(f"There is no demo of the recipe `{recipe}`.", f"There is one of: {', '.join(sorted(demos))}.")
    demo = json.loads((demos[recipe] / "demo.json").read_bytes())
    settings = load([], demo.pop("settings"), inherited=load([], {}).model_dump(include={"sandbox", "author", "lanes"}))
    return (
        new_brief(None, out, settings=settings, replay_of="demo", **demo),
        read_folder(SCAFFOLD),
        demos[recipe] / "recordings",
    )


def for_eval(
    source: Path | str, prompt: str, settings: Settings, criteria: Path | None, name: str | None
) -> tuple[Brief, Files]:
    wanted = read_criteria(criteria)
    if isinstance(source, Path):
        files = read_working_tree(source)
    else:
        run, checkpoint = find_checkpoint(source)
        files = run.objects.read(checkpoint.tree)
        if not (wanted or prompt):
            wanted = [criterion.text for criterion in run.state.criteria if criterion.must]
        prompt = prompt or run.brief.prompt
    if "farm.toml" not in files:
        raise BadInput(f"{source} has no farm.toml, which says how to install, build and start it.", MANIFEST_EXAMPLE)
    if not (wanted or prompt):
        raise BadInput(
            "There is nothing to judge the app against.", "Give --criteria FILE, or a prompt that describes it."
        )
    return new_brief(name, None, job="eval", prompt=prompt, settings=settings, criteria=wanted), files
