"""Every setting, with its default. A run freezes them when it is made."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field

MODEL_ALIASES = {
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
# These say what a run may do on this machine, so they never travel with it.
LOCAL = frozenset({"time_limit", "on_end", "slots", "group", "lanes", "sandbox", "gateway"})
# The shape of the loop. A fork with another recipe does not inherit these.
SWITCHES = frozenset(
    "planner stop_after backend slices contract negotiation_rounds context self_evaluation evaluation checks audit "
    "rubric rounds all_rounds pivots proof".split()
)
UNITS = {"h": 3600, "m": 60, "s": 1}


def as_seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"(\d+(\.\d+)? ?[hms] ?)+", value):
        raise ValueError("write a time like 90s, 45m or 2h30m")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+) ?([hms])", value))


Seconds = Annotated[float, BeforeValidator(as_seconds), Field(gt=0)]
Role = Literal["planner", "generator", "evaluator", "app"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Model = Annotated[str, Field(min_length=1), AfterValidator(lambda name: MODEL_ALIASES.get(name.lower(), name))]
Host = Annotated[str, Field(pattern=r"^(\*\.)?[A-Za-z0-9.-]+(:\d+)?$")]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Dimension(Frozen):
    description: str
    threshold: int = Field(default=0, ge=0, le=10)
    weight: float = Field(default=1, gt=0)


class Rubric(Frozen):
    dimensions: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], Dimension] = {}
    threshold: float = Field(default=0, ge=0, le=10)  # of the weighted mean
    examples: list[str] = []


class RoleSettings(Frozen):
    model: Model | None = None
    effort: Effort | None = None


class Roles(Frozen):
    planner: RoleSettings = RoleSettings()
    generator: RoleSettings = RoleSettings()
    evaluator: RoleSettings = RoleSettings()


class Price(Frozen):
    """Dollars for a million tokens. The cache prices default to the provider's usual multiples of `input`."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    cache_write_1h: float | None = Field(default=None, ge=0)


class SandboxSettings(Frozen):
    memory: ByteSize = Field(default=ByteSize(4 << 30), ge=256 << 20)
    disk: ByteSize = Field(default=ByteSize(10 << 30), ge=100 << 20)
    cpus: float = Field(default=4, ge=0.1)
    processes: int = Field(default=2048, ge=256)
    runtime: str | None = None
    allow_hosts: list[Host] = []
    images: str = Field(default="", pattern=r"^(carried-[0-9a-f]{16})?$")  # a snapshot's, in place of our own


class GatewaySettings(Frozen):
    prices: dict[str, Price] = {}
    server_tools: list[Literal["web_search", "web_fetch"]] = []
    patience_seconds: float = Field(default=1800, ge=0)
    silence_seconds: float = Field(default=180, gt=0)


class Group(Frozen):
    """Runs with the same `name` share one ceiling."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, Field(pattern=r"^\w[\w.+-]{0,79}$")] = "default"
    budget: float | None = Field(default=None, gt=0)


class Settings(Frozen):
    recipe: str = "app"
    budget: float = Field(default=150, gt=0)
    model: Model = MODEL_ALIASES["opus"]
    effort: Effort = "medium"
    roles: Roles = Roles()
    app_model: Model = MODEL_ALIASES["sonnet"]
    compact_window: int = Field(default=300_000, ge=100_000, le=1_000_000)
    max_output_tokens: int = Field(default=64_000, ge=1024)
    prompts: dict[str, str] = {}  # the user's own, by the name of the one that each replaces
    author: str = Field(default="farm <farm@localhost>", pattern=r"^[^<>\x00-\x1f]+ <[^<>\s]+>$")

    planner: bool = True
    stop_after: Literal["plan"] | None = None
    backend: bool = True
    slices: Literal["none", "sprint", "feature"] = "none"
    contract: bool = True
    negotiation_rounds: int = Field(default=3, ge=1)
    context: Literal["compact", "reset"] = "compact"
    self_evaluation: bool = False
    evaluation: Literal["off", "end", "slice"] = "end"
    checks: bool = True
    audit: bool = False
    rubric: Rubric = Rubric()
    rounds: int = Field(default=5, ge=1)
    all_rounds: bool = False
    pivots: bool = False
    proof: bool = True

    time_limit: Seconds | None = None
    on_end: str | None = None
    slots: int | None = Field(default=None, ge=1)
    group: Group = Group()
    lanes: int = Field(default=4, ge=1, le=16)
    sandbox: SandboxSettings = SandboxSettings()
    gateway: GatewaySettings = GatewaySettings()

    def model_for(self, role: Role) -> str:
        return self.app_model if role == "app" else getattr(self.roles, role).model or self.model

    def effort_for(self, role: Role) -> Effort:
        return getattr(self.roles, role).effort or self.effort
