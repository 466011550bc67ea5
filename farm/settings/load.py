"""Resolves settings: flags, then the environment, then the user's farm.toml, then the recipe."""

import difflib
import json
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, ValidationError

from farm.errors import BadInput
from farm.settings.criteria import read_criteria
from farm.settings.model import SWITCHES, Settings
from farm.text import read_text

Table = dict[str, Any]
PRESETS = Path(__file__).parent


def config_file() -> Path:
    return Path(os.environ.get("FARM_CONFIG") or platformdirs.user_config_path("farm") / "farm.toml")


def keys(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if name == "rubric":
            yield from ("rubric", "rubric.threshold", "rubric.examples")
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from keys(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


def flatten(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted TOML key."""
    for key, value in table.items():
        name = prefix + (key if key.isidentifier() else json.dumps(key))
        yield from flatten(value, f"{name}.") if isinstance(value, dict) else [(name, value)]


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from error


def find(kind: str, name: str, beside: Path) -> Path:
    """A recipe or a rubric: one of ours by name, or the user's by path."""
    ours = {path.stem: path for path in (PRESETS / f"{kind}s").glob("*.toml")}
    path = ours.get(name) or beside / Path(name).expanduser()
    if not path.is_file():
        raise BadInput(f"There is no {kind} `{name}`.", f"Use one of {', '.join(sorted(ours))}, or a TOML file's path.")
    return path


def with_files(layer: Table, beside: Path) -> Table:
    """Read the files that a layer names. Paths are relative to the file that names them."""
    layer = dict(layer)
    if isinstance(name := layer.get("prompts"), str):
        layer["prompts"] = read_prompts(beside / Path(name).expanduser())
    if isinstance(name := layer.get("rubric"), str):
        path = find("rubric", name, beside)
        layer, beside = layer | {"rubric": read_toml(path), "_whole_rubric": True}, path.parent
    if isinstance(rubric := layer.get("rubric"), dict) and isinstance(name := rubric.get("examples"), str):
        layer["rubric"] = rubric | {"examples": read_criteria(beside / Path(name).expanduser())}
    return layer


def read_prompts(path: Path) -> dict[str, str]:
    """One prompt, or a folder of them. Each is named as the one that it replaces."""
    if not (paths := sorted(path.glob("[!.]*.md")) if path.is_dir() else [path]):
        raise BadInput(f"{path} holds no prompt.", "Name each file as the prompt that it replaces, like generator.md.")
    return {path.name: read_text(path) for path in paths}


def assignment(key: str, text: str) -> Table:
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def merge(lower: Table, upper: Table) -> Table:
    merged = {key: value for key, value in lower.items() if not (key == "rubric" and upper.get("_whole_rubric"))}
    for key, value in upper.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both else value
    merged.pop("_whole_rubric", None)
    return merged


def from_environment() -> list[Table]:
    given = {key: os.environ.get("FARM_" + key.upper().replace(".", "_")) for key in keys()}
    return [assignment(key, text) for key, text in given.items() if text]


def from_flags(assignments: list[str], flags: Table) -> list[Table]:
    layers = []
    for entry in assignments:
        key, equals, text = entry.partition("=")
        if not equals:
            raise BadInput(f"--set {entry} has no value.", "Write it as --set KEY=VALUE.")
        layers.append(assignment(key.strip(), text.strip()))
    return [*layers, {key: value for key, value in flags.items() if value is not None}]


def validate(table: Table, source: str) -> Settings:
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key, list(keys()), 1)
            hint = f"Did you mean `{close[0]}`?" if close else f"The settings are: {', '.join(keys())}."
            raise BadInput(f"Unknown setting `{key}` in {source}.", hint) from error
        raise BadInput(f"Bad value for `{key}` in {source}: {first['msg']}.") from error


def load(assignments: list[str], flags: Table, inherited: Table | None = None) -> Settings:
    """With `inherited`, another run's settings take the place of everything but the flags."""
    here, config = Path(), config_file()
    layers = [(layer, here, "the flags") for layer in from_flags(assignments, flags)]
    if inherited is None:
        layers[:0] = [(layer, here, "the FARM_* variables") for layer in from_environment()]
        if config.exists() or "FARM_CONFIG" in os.environ:
            layers.insert(0, (read_toml(config), config.parent, str(config)))
    chosen = [(str(layer["recipe"]), beside) for layer, beside, _ in layers if "recipe" in layer]
    if chosen or inherited is None:
        recipe = find("recipe", *(chosen[-1] if chosen else ("app", here)))
        layers.insert(0, (read_toml(recipe), recipe.parent, str(recipe)))
    table = with_files({"rubric": "fullstack"}, here)
    table |= {key: value for key, value in (inherited or {}).items() if not (chosen and key in SWITCHES)}
    for layer, beside, source in layers:
        settings = validate(table := merge(table, with_files(layer, beside)), source)
    return settings
