"""The journal's events. Changing one changes the stored format: see docs/format.md."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from farm.runs.results import Result, StepName
from farm.settings.model import Frozen, Role

ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
Dollars = Annotated[float, Field(ge=0)]
Status = Literal["queued", "running", "passed", "built", "failed", "stopped", "error"]


def now() -> datetime:
    return datetime.now(UTC)


class Timed(Frozen):
    at: AwareDatetime = Field(default_factory=now)


class Queued(Timed):
    """The run was submitted or resumed, and waits for its turn."""

    type: Literal["queued"] = "queued"
    budget: Dollars


class Started(Timed):
    """A controller took the run, for the first time or to resume it."""

    type: Literal["started"] = "started"
    budget: Dollars
    versions: dict[str, str]


class StepStarted(Timed):
    type: Literal["step_started"] = "step_started"
    step: StepName
    role: Role | Literal["stage"]


class StepFinished(Timed):
    type: Literal["step_finished"] = "step_finished"
    step: StepName
    result: Annotated[Result, Field(discriminator="kind")]


class Reserved(Timed):
    """The most that a model call can cost, written before the call is made."""

    type: Literal["reserved"] = "reserved"
    call: int
    step: StepName
    role: Role
    model: str
    usd: Dollars


class Tokens(Frozen):
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0


class Settled(Timed):
    type: Literal["settled"] = "settled"
    call: int
    usd: Dollars
    tokens: Tokens = Tokens()
    unsettled_usd: Dollars = 0  # a reply that broke off may have cost this much more


class Replayed(Timed):
    """A reply came from the recording, and cost nothing this time."""

    type: Literal["replayed"] = "replayed"
    step: StepName
    recorded_usd: Dollars
    tokens: Tokens


class Acted(Timed):
    """What an agent said or did, in brief. The recording has all of it."""

    type: Literal["acted"] = "acted"
    role: Role
    tool: str
    text: str


class Checkpoint(Timed):
    type: Literal["checkpoint"] = "checkpoint"
    number: int
    step: StepName
    commit: ObjectId
    tree: ObjectId  # of the app alone
    message: str = ""  # the generator's own, if it committed since the last checkpoint
    session: Annotated[str, Field(pattern=r"^[0-9a-f-]*$")] = ""  # the generator's conversation
    turn: int = 0  # how many of the step's recorded replies that conversation holds
    closing: bool = False  # the step's work is complete

    @property
    def is_inherited(self) -> bool:
        """Whether the run began with it."""
        return self.step == "inputs" or self.step.startswith("parent-")


class Steered(Timed):
    """An agent was given a message from the user."""

    type: Literal["steered"] = "steered"
    role: Role
    text: str


class Slept(Timed):
    """The controller's machine stood still for this long, which counts as no time."""

    type: Literal["slept"] = "slept"
    seconds: float = Field(ge=0)


class Notice(Timed):
    type: Literal["notice"] = "notice"
    topic: str
    text: str


class Ended(Timed):
    type: Literal["ended"] = "ended"
    status: Status
    reason: str
    hint: str = ""


Ledger = Reserved | Settled | Replayed
Event = Queued | Started | StepStarted | StepFinished | Ledger | Acted | Checkpoint | Steered | Slept | Notice | Ended


@cache
def event_parser() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])
