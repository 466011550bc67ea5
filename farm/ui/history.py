"""A run together with its course over time, which its state does not keep."""

from collections import deque
from pathlib import Path
from typing import NamedTuple

from farm.errors import FarmError
from farm.runs import events
from farm.runs.marks import Mark, read_marks
from farm.runs.results import Built, Decision, Verdict
from farm.runs.run import Run
from farm.text import one_line
from farm.ui.attachments import Attachment, file_in, pictures_in
from farm.ui.conversations import Conversations


class Payment(NamedTuple):
    seconds: float  # into the run, not counting the time that it stood still
    role: str
    usd: float


class History(Run):
    def __init__(self, folder: Path) -> None:
        self.payments: list[Payment] = []
        self.checkpoint_seconds: dict[int, float] = {}
        self.latest: deque[events.Acted] = deque(maxlen=6)
        self._roles: dict[int, str] = {}
        self.conversations = Conversations(folder)
        super().__init__(folder, self._note)

    def _note(self, event: events.Event) -> None:
        match event:
            case events.Acted():
                self.latest.append(event)
            case events.Reserved():
                self._roles[event.call] = event.role
            case events.Settled():
                self.payments.append(Payment(self.state.seconds, self._roles.pop(event.call), event.usd))
            case events.Replayed():
                self.payments.append(
                    Payment(self.state.seconds, self.state.phases[event.step].role, event.recorded_usd)
                )
            case events.Checkpoint() if not event.is_inherited:
                self.checkpoint_seconds[event.number] = self.state.seconds

    @property
    def title(self) -> str:
        heading = self.state.spec.text.lstrip().partition("\n")[0] if self.state.spec else ""
        named = heading.lstrip("# ") if heading.startswith("# ") else self.brief.name
        return one_line(named or self.brief.prompt, 70) or self.id

    @property
    def recorded_usd(self) -> float:
        return sum(phase.recorded_usd for phase in self.state.phases.values())

    def marks(self) -> dict[tuple[str, str], Mark]:
        try:
            marks = read_marks(self) if file_in(self.folder, "marks.jsonl") else []
        except ValueError as error:
            raise FarmError(f"{self.folder / 'marks.jsonl'} is damaged.", "Mend it, or delete it.") from error
        return {(mark.step, mark.subject): mark for mark in marks}

    def verdict(self, step: str) -> Verdict | None:
        return next((verdict for verdict in self.state.verdicts if verdict.step == step), None)

    def pictures(self, verdict: Verdict | None) -> list[Attachment]:
        return pictures_in(self.folder, verdict.step) if verdict else []

    def decision_before(self, verdict: Verdict) -> Decision | None:
        builds = (built for built in self.state.all(Built) if built.checkpoint == verdict.checkpoint)
        return next((built.decision for built in builds if built.decision), None)
