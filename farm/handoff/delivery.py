"""One checkpoint of a run, with all that its repository will say about it."""

import tomllib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from farm.assets import Files
from farm.errors import BadInput
from farm.handoff.record import RECORD, Record
from farm.runs.events import Checkpoint, Status
from farm.runs.results import Criterion, Proof, Verdict
from farm.runs.run import Run
from farm.runs.state import State

STEPS = ("install", "build", "migrate", "start", "test")
MAX_PICTURE_BYTES = 2 << 20


@dataclass(frozen=True)
class Delivery:
    run: Run
    checkpoint: Checkpoint
    status: Status | None  # the run's, if this checkpoint is its result
    author: str
    proof: Proof | None = None
    picture: bytes = b""  # the proof's, for an app that no evaluator has seen

    @cached_property
    def files(self) -> Files:
        return self.run.objects.read(self.checkpoint.tree)

    @cached_property
    def then(self) -> State:
        return self.run.state_at(self.checkpoint)

    @cached_property
    def verdict(self) -> Verdict | None:
        own = [verdict for verdict in self.run.state.verdicts if verdict.checkpoint == self.checkpoint.number]
        return max(reversed(own), key=self.run.state.rank, default=None)

    @cached_property
    def checked(self) -> Verdict | None:
        """The latest verdict that ran checks, which may be that of an earlier checkpoint."""
        return next((v for v in (self.verdict, *reversed(self.then.verdicts)) if v and v.checks), None)

    @cached_property
    def earlier(self) -> Record:
        """As the run was given it: what an agent has made of it since does not count."""
        with suppress(BadInput):
            return Record.read(self.run.objects.read(self.run.state.checkpoints[0].tree, RECORD))
        return Record()

    @property
    def criteria(self) -> list[Criterion]:
        judged = [finding.criterion for finding in self.verdict.findings] if self.verdict else []
        return judged or self.then.criteria or self.run.brief.kept or self.earlier.criteria

    @cached_property
    def screenshot(self) -> bytes:
        paths = sorted(self.run.evidence(self.verdict.step).glob("*.png")) if self.verdict else []  # desktop, shot-1…
        fitting = (path.read_bytes() for path in paths if path.stat().st_size <= MAX_PICTURE_BYTES)
        return next(fitting, self.picture)

    def text(self, path: str) -> str:
        return self.files[path].content.decode(errors="surrogateescape") if path in self.files else ""

    @cached_property
    def manifest(self) -> dict[str, str]:
        """The commands of farm.toml. One that is damaged has none here, and fails the proof."""
        with suppress(ValueError, LookupError, AttributeError):
            table = tomllib.loads(self.files["farm.toml"].content.decode("utf-8-sig"))["app"]
            return {step: command for step in STEPS if isinstance(command := table.get(step), str) and command}
        return {}

    @property
    def on_scaffold(self) -> bool:
        return "e2e*/run" in self.text("Makefile") and "compose.yaml" in self.files

    def commands(self, suite: str) -> dict[str, str]:
        """What the README says, and so what the proof runs."""
        return self.manifest | ({"e2e": "make e2e" if self.on_scaffold else f"{suite}/run"} if suite else {})
