"""Renders the prompts in prompts/. A missing value is an error, never an empty string."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from farm.runs.run import Run

MAX_LISTED_FILES = 250


@cache
def templates() -> ImmutableSandboxedEnvironment:
    loader = FileSystemLoader(Path(__file__).with_name("prompts"))
    return ImmutableSandboxedEnvironment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(name: str, run: Run, **values: Any) -> str:
    return templates().get_template(f"{name}.md").render(brief=run.brief, settings=run.settings, **values).strip()


def file_tree(paths: list[str]) -> str:
    """One line a folder."""
    folders: dict[str, list[str]] = {}
    for path in sorted(paths, key=lambda path: (path.count("/"), path))[:MAX_LISTED_FILES]:
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder or ".", []).append(name)
    lines = [f"{folder}/: {' '.join(names)}" for folder, names in sorted(folders.items())]
    return "\n".join(lines + [f"and {len(paths) - MAX_LISTED_FILES} more"] * (len(paths) > MAX_LISTED_FILES))


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def answer_schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=_Untitled)
