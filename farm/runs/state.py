"""What the journal adds up to."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from farm.runs import events
from farm.runs.events import Checkpoint, Ended, Event, Notice, Reserved, Status, Tokens
from farm.runs.results import Contract, Criterion, Proof, Result, Retired, Spec, Verdict

R = TypeVar("R", bound=Result)


@dataclass
class Phase:
    name: str
    role: str
    seconds: float = 0
    cost_usd: float = 0
    recorded_usd: float = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def count(self, tokens: Tokens) -> None:
        self.calls += tokens != Tokens()
        self.input_tokens += tokens.input + tokens.cache_read + tokens.cache_write
        self.output_tokens += tokens.output


@dataclass
class State:
    budget: float
    status: Status = "queued"
    ending: Ended | None = None
    asked_budget: float = 0  # more than `budget` where a group had less to give
    versions: dict[str, str] = field(default_factory=dict)
    phases: dict[str, Phase] = field(default_factory=dict)
    phase: Phase | None = None
    results: dict[str, Result] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    steering: list[str] = field(default_factory=list)
    reservations: dict[int, Reserved] = field(default_factory=dict)
    calls: int = 0
    cost_usd: float = 0
    broken_off_usd: float = 0
    last_at: datetime | None = None

    def apply(self, event: Event) -> None:
        if self.phase and self.last_at and not isinstance(event, events.Queued | events.Started):
            self.phase.seconds += max(0, (event.at - self.last_at).total_seconds())
        self.last_at = event.at
        match event:
            case events.Queued():
                self.status, self.ending, self.phase, self.budget = "queued", None, None, event.budget
                self.asked_budget = event.budget
            case events.Started():
                self.status, self.ending, self.phase = "running", None, None
                self.budget, self.versions = event.budget, event.versions
            case events.StepStarted():
                self.phase = self.phases.setdefault(event.step, Phase(event.step, event.role))
            case events.StepFinished():
                self.results[event.step], self.phase = event.result, None
            case Reserved():
                self.reservations[event.call], self.calls = event, event.call + 1
            case events.Settled():
                phase = self.phases[self.reservations.pop(event.call).step]
                phase.cost_usd += event.usd
                phase.count(event.tokens)
                self.cost_usd += event.usd
                self.broken_off_usd += event.unsettled_usd
            case events.Replayed():
                self.phases[event.step].recorded_usd += event.recorded_usd
                self.phases[event.step].count(event.tokens)
            case Checkpoint():
                self.checkpoints.append(event)
            case events.Steered():
                self.steering.append(event.text)
            case events.Slept():
                if slept := self.phase or next(reversed(self.phases.values()), None):
                    slept.seconds = max(0, slept.seconds - event.seconds)
            case Notice():
                self.notices.append(event)
            case Ended():
                self.status, self.ending, self.phase = event.status, event, None

    @property
    def unsettled_usd(self) -> float:
        """What calls with no final usage may have cost. It counts against the budget."""
        return self.broken_off_usd + sum(reservation.usd for reservation in self.reservations.values())

    @property
    def committed_usd(self) -> float:
        return self.cost_usd + self.unsettled_usd

    @property
    def seconds(self) -> float:
        return sum(phase.seconds for phase in self.phases.values())

    @property
    def seconds_by_now(self) -> float:
        """For the run's controller: with the time since the last event."""
        return self.seconds + ((events.now() - self.last_at).total_seconds() if self.phase and self.last_at else 0)

    def all(self, kind: type[R]) -> list[R]:
        return [result for result in self.results.values() if isinstance(result, kind)]

    def last(self, kind: type[R]) -> R | None:
        return next(reversed(self.all(kind)), None)

    @property
    def spec(self) -> Spec | None:
        return self.last(Spec)

    @property
    def criteria(self) -> list[Criterion]:
        return contract.criteria if (contract := self.last(Contract)) else []

    @property
    def retired(self) -> list[Retired]:
        results = (result for result in self.results.values() if isinstance(result, Contract | Verdict))
        return [entry for result in results for entry in result.retired]

    @property
    def verdicts(self) -> list[Verdict]:
        return self.all(Verdict)

    @property
    def proven(self) -> list[str]:
        return sorted({digest for verdict in self.verdicts for digest in verdict.proven})

    def proof_of(self, checkpoint: int) -> Proof | None:
        return next((proof for proof in reversed(self.all(Proof)) if proof.checkpoint == checkpoint), None)

    def rank(self, verdict: Verdict) -> tuple[bool, int, int, bool, bool, float]:
        """Of two with as many `must` criteria passed, that of a later slice wins, since it shows what is missing."""
        proof = self.proof_of(verdict.checkpoint)
        merit = verdict.passed, not (proof and proof.failure), verdict.score
        return not verdict.stage.failed_step, verdict.musts_passed, len(verdict.findings), *merit

    @property
    def best(self) -> Verdict | None:
        """The result of the run: most `must` criteria passed, then score, then latest."""
        return max(reversed(self.verdicts), key=self.rank, default=None)

    @property
    def result(self) -> Checkpoint:
        return self.checkpoints[self.best.checkpoint if self.best else -1]
