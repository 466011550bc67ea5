"""One run's folder: read it, and as its owner append to it."""

import fcntl
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from farm.assets import Files
from farm.errors import BadInput, FarmError
from farm.runs import home
from farm.runs.brief import FORMAT, Brief
from farm.runs.events import Acted, Checkpoint, Event, Notice, Replayed, Reserved, Settled, event_parser
from farm.runs.lines import append_line, whole_lines
from farm.runs.objects import Objects
from farm.runs.state import State


class Run:
    def __init__(self, folder: Path, *listeners: Callable[[Event], None]) -> None:
        self.folder = folder
        self.journal = folder / "journal.jsonl"
        self.recordings = folder / "recordings"
        self.objects = Objects(folder / "checkpoints.git")
        self.listeners = list(listeners)
        self.brief = read_brief(folder / "run.json")
        self.id, self.settings = self.brief.id, self.brief.settings
        self.state = State(self.settings.budget)
        self.journal_bytes = 0
        self.catch_up()

    @classmethod
    def find(cls, reference: str) -> "Run":
        return cls(home.find(reference))

    @classmethod
    @contextmanager
    def create(cls, brief: Brief, app: Files, recordings: Path | None = None) -> Iterator["Run"]:
        """A new run, owned from before anyone can see it until the block ends."""
        with ExitStack() as ownership:
            with draft_folder(brief) as draft:
                ownership.enter_context((run := cls(draft)).owned())
                if recordings:
                    shutil.copytree(recordings, run.recordings, copy_function=shutil.copyfile)
                run.objects.create()
                commit, tree = run.objects.save_files({f"app/{path}": file for path, file in app.items()})
                run.append(Checkpoint(number=0, step="inputs", commit=commit, tree=tree))
            yield cls(draft.with_name(brief.id))

    def evidence(self, step: str) -> Path:
        return self.folder / "evidence" / step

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
            self._cache_summary()

    def notice(self, topic: str, text: str) -> None:
        self.append(Notice(topic=topic, text=text))

    @contextmanager
    def owned(self) -> Iterator[None]:
        with owning(self.folder):
            self.catch_up()
            yield

    def summary(self) -> dict[str, Any]:
        """The run as JSON. `show` adds the verdict's details."""
        owned = self.state.status in home.EXIT_CODES or home.is_owned(self.folder)
        self.catch_up()
        summary = self._summary()
        if not owned and self.state.status not in home.EXIT_CODES:
            summary |= {"status": "error", "reason": "Its controller died.", "hint": f"farm resume {self.id}"}
        return summary

    def _summary(self) -> dict[str, Any]:
        state, best = self.state, self.state.best
        statuses = {finding.criterion.id: finding.status for finding in best.findings} if best else {}
        return {
            "id": self.id,
            "name": self.brief.name,
            "created": self.brief.created.isoformat(),
            "prompt": self.brief.prompt[:200],
            "recipe": self.settings.recipe,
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

    def _cache_summary(self) -> None:
        with suppress(OSError):  # it is only a cache
            draft = self.folder / "summary.draft"
            draft.write_text(json.dumps({**self._summary(), "journal_bytes": self.journal_bytes}))
            draft.replace(self.folder / "summary.json")


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """A run has one owner at a time."""
    with (folder / "owner.lock").open("ab") as lock:
        for patience in range(20, -1, -1):  # a reader holds the lock for an instant, to see if it is free
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError as error:
                if not patience:
                    raise BadInput(
                        f"Run {folder.name} is running.", f"Stop it first: farm stop {folder.name}"
                    ) from error
                time.sleep(0.01)
        yield


def read_brief(path: Path) -> Brief:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            message = f"{path} has format {stored['format']}, and this farm reads up to {FORMAT}."
            raise FarmError(message, "Upgrade the farm.")
        return Brief.model_validate(stored)
    except (ValueError, LookupError, TypeError) as error:
        raise FarmError(f"{path} is damaged: {error}") from error


@contextmanager
def draft_folder(brief: Brief) -> Iterator[Path]:
    """A folder to fill, which becomes the run when the block ends well. Nobody sees half a run."""
    runs = home.home() / "runs"
    draft = runs / f".{brief.id}"
    try:
        runs.mkdir(parents=True, exist_ok=True)
        draft.mkdir(mode=0o700)
        (draft / "run.json").write_text(brief.model_dump_json(indent=1), "utf-8")
        yield draft
        with (runs / ".names.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if brief.name:
                if brief.name in map(home.name_of, home.folders()):
                    raise BadInput(f"A run is named `{brief.name}` already.", "Choose another name, or `farm rm` it.")
                (draft / "name").write_text(brief.name)
            draft.rename(runs / brief.id)
    except OSError as error:
        raise FarmError(
            f"Cannot make a run in {runs}: {error.strerror}.", "Set FARM_HOME to a folder with room."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def find_checkpoint(reference: str) -> tuple[Run, Checkpoint]:
    """RUN@N is checkpoint N, and RUN alone is the run's result."""
    name, at, number = reference.partition("@")
    run = Run.find(name)
    if not at:
        return run, run.state.result
    if not (number.isdecimal() and int(number) < len(run.state.checkpoints)):
        raise BadInput(f"Run {run.id} has no checkpoint `{number}`.", f"It has 0 to {len(run.state.checkpoints) - 1}.")
    return run, run.state.checkpoints[int(number)]
