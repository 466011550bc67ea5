"""run.json: what a run was asked to do. Written once."""

import re
import secrets
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from farm.errors import BadInput
from farm.runs.events import ObjectId, now
from farm.runs.results import Criterion, StepName
from farm.settings.model import Frozen, Settings

FORMAT = 1
NAME = r"^\w[\w.+-]{0,79}$"


def valid_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(NAME, name):
        hint = "Use up to 80 letters, digits, dots, dashes and underscores."
        raise BadInput(f"`{name}` cannot be a run's name.", hint)
    return name


class Replay(Frozen):
    """Every reply comes from a recording, and none from a model."""

    of: str
    turns: dict[StepName, list[int]] | None = None  # the recorded steps, each with the turns of its checkpoints
    proven: list[str] = []  # digests of checks that passed twice when it was recorded, and so run once
    packages_before: AwareDatetime | None = None


class Brief(Frozen):
    format: int = FORMAT
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")] = Field(default_factory=lambda: secrets.token_hex(6))
    name: Annotated[str, Field(pattern=NAME)] | None = None
    created: AwareDatetime = Field(default_factory=now)
    job: Literal["build", "eval"] = "build"
    prompt: str
    # "change": the app exists, and the prompt asks for more. "continue": the parent run began on this same prompt.
    start: Literal["new", "change", "continue"] = "new"
    spec: str = ""  # a finished one, which takes the planner's place
    criteria: list[str] = []
    kept: list[Criterion] = []  # what the app was held to before this run; their checks are in inputs/checks/
    added: list[str] = []  # paths in the app
    settings: Settings
    parent: str | None = None  # RUN@N
    base: ObjectId | None = None  # the commit of the user's repository that the work builds on
    replay: Replay | None = None
    note: str = ""  # shown wherever the run is
