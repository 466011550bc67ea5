"""run.json: what a run was asked to do. Written once."""

import secrets
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from farm.runs.events import now
from farm.settings.model import Frozen, Settings

FORMAT = 1
NAME = r"^\w[\w.+-]{0,79}$"


class Brief(Frozen):
    format: int = FORMAT
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")] = Field(default_factory=lambda: secrets.token_hex(6))
    name: Annotated[str, Field(pattern=NAME)] | None = None
    created: AwareDatetime = Field(default_factory=now)
    job: Literal["build", "eval"] = "build"
    prompt: str
    criteria: list[str] = []
    added: list[str] = []  # paths in the app
    settings: Settings
    out: str | None = None
    replay_of: str | None = None  # every reply comes from the recording of this run, and none from a model
    note: str = ""  # shown wherever the run is
