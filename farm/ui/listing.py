"""The list of all runs. It reads their cached summaries, and each only when it has changed."""

from contextlib import suppress
from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from farm.errors import FarmError
from farm.runs import home
from farm.runs.events import Status
from farm.runs.results import StepName
from farm.ui.attachments import Attachment, pictures_in


class ListedPhase(BaseModel):
    name: StepName
    role: str
    seconds: float
    recorded_usd: float = 0


class ListedCriterion(BaseModel):
    status: str


class Row(BaseModel):
    id: str  # the folder's name
    name: str | None
    created: AwareDatetime
    prompt: str
    recipe: str
    note: str = ""
    status: Status
    phase: str | None
    seconds: float
    cost_usd: float
    budget_usd: float
    result_phase: str | None
    phases: list[ListedPhase]
    criteria: list[ListedCriterion]

    def matches(self, query: str) -> bool:
        text = f"{self.id} {self.name or ''} {self.status} {self.recipe} {self.prompt}".casefold()
        return all(word in text for word in query.casefold().split())

    @property
    def thumbnail(self) -> Attachment | None:
        """From the round that judged the result, which is the first with pictures after the result was built."""
        steps, folder = [phase.name for phase in self.phases], home.home() / "runs" / self.id
        after = steps[steps.index(self.result_phase) :] if self.result_phase in steps else steps
        judged = {path.name for path in (folder / "evidence").glob("*")}
        return next((found for step in after if step in judged for found in pictures_in(folder, step)), None)


def read_row(folder: Path) -> Row:
    summary = home.listed(folder)
    built_in = next((c["phase"] for c in summary["checkpoints"] if c["number"] == summary["result"]), None)
    return Row.model_validate(summary | {"id": folder.name, "result_phase": built_in})


def stamp(*paths: Path) -> tuple[object, ...]:
    """Differs once any of the files has changed."""
    found = []
    for path in paths:
        with suppress(OSError):
            found.append(((status := path.stat()).st_mtime_ns, status.st_size))
    return tuple(found)


class Listing:
    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, Row | None]] = {}

    def read(self) -> tuple[list[Row], list[str]]:
        """The runs, those at work first and then the newest; and the ids of those that cannot be read."""
        self._known = {folder: self._current(folder) for folder in home.folders()}
        rows = [row for _, row in self._known.values() if row]
        rows.sort(key=lambda row: (row.status == "running", row.created), reverse=True)
        return rows, [folder.name for folder, (_, row) in self._known.items() if not row]

    def _current(self, folder: Path) -> tuple[object, Row | None]:
        now, (then, row) = stamp(folder / "journal.jsonl"), self._known.get(folder, (None, None))
        # A controller that dies changes no file.
        if now == then and (not row or row.status in home.EXIT_CODES):
            return now, row
        try:
            return now, read_row(folder)
        except (FarmError, OSError, ValueError, LookupError, TypeError):
            return now, None
