"""Renders the prompts in prompts/, or the user's own. A missing value is an error, never an empty string."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, DictLoader, FileSystemLoader, StrictUndefined, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from farm.errors import BadInput, FarmError
from farm.runs.run import Run
from farm.settings.model import LOCAL
from sandbox.protocol import NOTES

PROMPTS = Path(__file__).with_name("prompts")
EVERYWHERE = ("brief", "settings", "spec", "criteria")
MAX_LISTED_FILES = 250
# What a generator reads before its first line of code. Showing them saves it a turn.
STARTERS = (
    *(f"backend/{name}.py" for name in ("app/main", "app/db", "app/models", "app/seed", "tests/conftest")),
    *(f"frontend/src/{name}" for name in ("main.tsx", "index.css", "api/client.ts")),
    *("backend/pyproject.toml", "frontend/index.html", "frontend/tsconfig.json", "frontend/.oxlintrc.json"),
)


@cache
def templates(own: tuple[tuple[str, str], ...] = ()) -> ImmutableSandboxedEnvironment:
    ours = FileSystemLoader(PROMPTS)
    loader = ChoiceLoader([DictLoader(dict(own)), ours, DictLoader(originals())])
    return ImmutableSandboxedEnvironment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def originals() -> dict[str, str]:
    """Our prompts as farm/NAME.md, so that a user's prompt can include the one that it replaces."""
    return {f"farm/{path.name}": path.read_text("utf-8") for path in PROMPTS.glob("*.md")}


def render(name: str, run: Run, **values: Any) -> str:
    shared = (run.brief, run.settings.model_dump(exclude=set(LOCAL)), run.state.spec, run.state.criteria)
    # Plain data only: a prompt may come from a stranger's snapshot, and objects have methods that read files.
    values = to_jsonable_python(dict(zip(EVERYWHERE, shared, strict=True)) | values)
    try:
        return templates(tuple(run.settings.prompts.items())).get_template(f"{name}.md").render(values).strip()
    except TemplateError as error:
        raise FarmError(f"The prompt {name}.md cannot be rendered: {error}.") from error


def validate_prompts(own: dict[str, str]) -> None:
    def variables(text: str) -> set[str]:
        return meta.find_undeclared_variables(templates().parse(text))

    for name, text in own.items():
        if (original := originals().get(f"farm/{name}")) is None:
            known = ", ".join(sorted(path.name for path in PROMPTS.glob("*.md")))
            raise BadInput(f"The farm has no prompt {name} to replace.", f"It has: {known}.")
        allowed = variables(original).union(EVERYWHERE)
        try:
            if unknown := variables(text) - allowed:
                hint = f"It can use: {', '.join(sorted(allowed))}."
                raise BadInput(f"Your prompt {name} uses `{min(unknown)}`, which it is not given.", hint)
        except TemplateSyntaxError as error:
            hint = "A prompt is a Jinja template. Put literal braces between {% raw %} and {% endraw %}."
            raise BadInput(f"Your prompt {name}, line {error.lineno}: {error.message}", hint) from error


def file_tree(paths: list[str]) -> str:
    """One line a folder."""
    folders: dict[str, list[str]] = {}
    for path in sorted(paths, key=lambda path: (path.count("/"), path))[:MAX_LISTED_FILES]:
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder or ".", []).append(name)
    lines = [f"{folder}/: {' '.join(names)}" for folder, names in sorted(folders.items())]
    return "\n".join(lines + [f"and {len(paths) - MAX_LISTED_FILES} more"] * (len(paths) > MAX_LISTED_FILES))


def describe_app(run: Run) -> dict[str, Any]:
    """What an agent that is new to the app would otherwise spend its first turns finding out."""
    checkpoints = run.state.checkpoints
    paths = {"guide": "app/AGENTS.md", "readme": "app/README.md", "notes": f"local/{NOTES}"}
    found = run.objects.read(checkpoints[-1].commit, *paths.values())
    texts = {key: found[path].content.decode(errors="replace") if path in found else "" for key, path in paths.items()}
    is_untouched = run.brief.start == "new" and not any(checkpoint.turn for checkpoint in checkpoints)
    starters = run.objects.read(checkpoints[-1].tree, *STARTERS) if is_untouched else {}
    return {
        "starters": {path: file.content.decode(errors="replace") for path, file in starters.items()},
        "files": file_tree(list(run.objects.listing(checkpoints[-1].tree))),
        "guide": texts["guide"][:20_000],
        "readme": texts["readme"][:4000],
        "notes": texts["notes"][-8000:],
        "commits": [c.message.strip().splitlines()[0] for c in checkpoints if c.message.strip()][-60:],
        "steering": run.state.steering,
    }


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def answer_schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=_Untitled)
