"""One run's folder: read it, and as its owner append to it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import farm
from farm.assets import Files, read_folder
from farm.errors import BadInput, FarmError
from farm.runs import home
from farm.runs.brief import FORMAT, Brief
from farm.runs.events import Acted, Checkpoint, Ended, Event, Notice, Replayed, Reserved, Settled, event_parser
from farm.runs.lines import append_line, whole_lines, write_whole
from farm.runs.local import Local
from farm.runs.objects import Objects
from farm.runs.results import Verdict
from farm.runs.state import State


class Run:
    def __init__(self, folder: Path, *listeners: Callable[[Event], None]) -> None:
        self.folder = folder
        self.journal = folder / "journal.jsonl"
        self.recordings = folder / "recordings"
        self.objects = Objects(folder / "checkpoints.git")
        self.listeners = list(listeners)
        self.brief = read_brief(folder / "run.json")
        self.inputs = folder / "inputs"
        self.local = Local.read(folder)
        self.id, self.settings = self.brief.id, self.local.apply(self.brief.settings)
        self.state = State(self.settings.budget, asked_budget=self.settings.budget)
        self.journal_bytes = 0
        self.catch_up()

    @classmethod
    def find(cls, reference: str) -> "Run":
        return cls(home.find(reference))

    def evidence(self, step: str) -> Path:
        return self.folder / "evidence" / step

    def checks(self, verdict: Verdict | None) -> Files:
        """The checks as they stood at a verdict, or before there was one."""
        return read_folder((self.evidence(verdict.step) if verdict else self.inputs) / "checks")

    def catch_up(self) -> None:
        """Apply the events that were appended since the last look."""
        for line in whole_lines(self.journal, self.journal_bytes):
            try:
                self._apply(event_parser().validate_json(line))
            except (ValidationError, KeyError) as error:
                raise FarmError(f"{self.journal} is damaged at byte {self.journal_bytes}.") from error
            self.journal_bytes += len(line)

    def append(self, event: Event) -> None:
        minor = isinstance(event, Acted | Notice | Replayed)
        line = event.model_dump_json().encode()
        # A settlement that is lost leaves its reservation, which errs on the safe side.
        self.journal_bytes = append_line(
            self.journal, line, self.journal_bytes, not (minor or isinstance(event, Settled))
        )
        self._apply(event)
        if not (minor or isinstance(event, Reserved)):
            self.cache_summary()
        if isinstance(event, Ended):
            self._cache(home.DETAILS, self.details() | {"farm": farm.__version__})

    def notice(self, topic: str, text: str) -> None:
        self.append(Notice(topic=topic, text=text))

    @contextmanager
    def owned(self) -> Iterator[None]:
        with home.take(self.folder):
            self.catch_up()
            yield

    def summary(self) -> dict[str, Any]:
        """The run as JSON. `details` adds the verdict."""
        owned = self.state.status in home.EXIT_CODES or home.is_owned(self.folder)
        self.catch_up()
        summary = self._summary()
        if not owned and self.state.status not in home.EXIT_CODES:
            summary |= {"status": "error", "reason": "Its controller died.", "hint": f"farm resume {self.id}"}
        return summary

    def cache_summary(self) -> dict[str, Any]:
        self._cache(home.SUMMARY, summary := self._summary())
        return summary

    def details(self) -> dict[str, Any]:
        summary, best = self.summary(), self.state.best
        for listed, checkpoint in zip(summary["checkpoints"], self.state.checkpoints, strict=True):
            listed["subject"] = checkpoint.message.partition("\n")[0]
        return summary | {
            "prompt": self.brief.prompt,
            "model": self.settings.model,
            "replay_of": self.brief.replay.of if self.brief.replay else None,
            "evidence": str(self.evidence(best.step)) if best and best.findings else None,
            "folder": str(self.folder),
            "out": self.local.out,
            "verdict": best.model_dump(mode="json") if best else None,
            "retired": [entry.model_dump() for entry in self.state.retired],
            "notices": [{"topic": notice.topic, "text": notice.text} for notice in self.state.notices],
        }

    def state_at(self, checkpoint: Checkpoint) -> State:
        """What was known of a checkpoint before work went on from it, its verdict included."""
        state = State(self.settings.budget)
        for event in map(event_parser().validate_json, whole_lines(self.journal)):
            if isinstance(event, Checkpoint) and event.number > checkpoint.number:
                break
            state.apply(event)
        return state

    def _summary(self) -> dict[str, Any]:
        state, best = self.state, self.state.best
        statuses = {finding.criterion.id: finding.status for finding in best.findings} if best else {}
        return {
            "id": self.id,
            "name": self.brief.name,
            "created": self.brief.created.isoformat(),
            "prompt": self.brief.prompt[:200],
            "recipe": self.settings.recipe,
            "parent": self.brief.parent,
            "note": self.brief.note,
            "status": state.status,
            "reason": state.ending.reason if state.ending else "",
            "hint": state.ending.hint if state.ending else "",
            "phase": state.phase.name if state.phase else None,
            "seconds": round(state.seconds, 1),
            "cost_usd": round(state.cost_usd, 6),
            "unsettled_usd": round(state.unsettled_usd, 6),
            "budget_usd": state.budget,
            "result": best.checkpoint if best else None,
            "phases": [
                {key: round(value, 6) if isinstance(value, float) else value for key, value in asdict(phase).items()}
                for phase in state.phases.values()
            ],
            "checkpoints": [{"number": c.number, "phase": c.step, "tree": c.tree} for c in state.checkpoints],
            "criteria": [{**c.model_dump(), "status": statuses.get(c.id, "unchecked")} for c in state.criteria],
        }

    def _apply(self, event: Event) -> None:
        self.state.apply(event)
        for listener in self.listeners:
            listener(event)

    def _cache(self, name: str, view: dict[str, Any]) -> None:
        with suppress(OSError):  # it is only a cache
            write_whole(self.folder / name, json.dumps(view | {"journal_bytes": self.journal_bytes}).encode())


def read_brief(path: Path) -> Brief:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            message = f"{path} has format {stored['format']}, and this farm reads up to {FORMAT}."
            raise FarmError(message, "Upgrade the farm.")
        return Brief.model_validate(stored)
    except (ValueError, LookupError, TypeError) as error:
        raise FarmError(f"{path} is damaged: {error}") from error


def find_checkpoint(reference: str) -> tuple[Run, Checkpoint]:
    """RUN@N is checkpoint N, and RUN alone is the run's result."""
    name, at, number = reference.partition("@")
    run = Run.find(name)
    if not at:
        return run, run.state.result
    if not (number.isdecimal() and int(number) < len(run.state.checkpoints)):
        raise BadInput(f"Run {run.id} has no checkpoint `{number}`.", f"It has 0 to {len(run.state.checkpoints) - 1}.")
    return run, run.state.checkpoints[int(number)]
