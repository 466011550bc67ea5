"""The fleet's runs as folders in FARM_HOME, so that every command reads them as it reads any other run."""

import fcntl
import json
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from farm.errors import BadInput, FarmError
from farm.fleet import store
from farm.fleet.database import Connection, Database
from farm.runs import home
from farm.runs.lines import write_whole
from farm.runs.run import Run
from farm.snapshots.parts import MARKS

FRESH_S = 0.5
PATIENCE_S = 300
COLUMNS = "id, name, pieces, marks, job IS NOT NULL AS is_active"


@dataclass
class Position:
    """How much of a run its copy holds. Listing a run fetches only its outline."""

    fleet: str
    outline: int = 0
    rest: int = 0
    marks: int = 0

    @classmethod
    def read(cls, folder: Path) -> "Position":
        return cls(**json.loads((folder / home.COPY).read_bytes()))

    def write(self, folder: Path) -> None:
        write_whole(folder / home.COPY, json.dumps(asdict(self)).encode())


class Copies:
    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.id = self.database.identify()
        self.database.patience = PATIENCE_S  # it has answered once, so the address is right
        self._rows: dict[str, tuple[float, Any]] = {}

    def has(self, folder: Path) -> bool:
        with suppress(FileNotFoundError):
            return Position.read(folder).fleet == self.id
        return False

    def folders(self, fetch: bool) -> list[Path]:
        """Copies of runs that were removed from the fleet are removed here."""
        found = (path.parent for path in (home.home() / "runs").glob(f"[!.]*/{home.COPY}"))
        # One that is locked may be on its way to the fleet.
        here = [folder for folder in found if self.has(folder) and not home.is_locked(folder / "owner.lock")]
        rows = {row.id: row for row in self.database.rows(f"SELECT {COLUMNS} FROM farm_runs")}
        for folder in here:
            if folder.name not in rows:
                shutil.rmtree(folder, ignore_errors=True)
        self._rows = {id: (time.monotonic(), row) for id, row in rows.items()}
        folders = [home.home() / "runs" / id for id in rows]
        for folder in folders:
            if fetch or not folder.exists():
                self._update(folder, rows[folder.name], whole=False)
        return [folder for folder in folders if self.has(folder)]

    def sync(self, folder: Path, whole: bool = True) -> bool:
        """Bring a copy up to date, and say whether its run is queued or running."""
        at, row = self._rows.get(folder.name, (0, None))
        if not row or time.monotonic() - at > FRESH_S:
            if not (found := self.database.rows(f"SELECT {COLUMNS} FROM farm_runs WHERE id = %s", folder.name)):
                raise BadInput(f"Run {folder.name} has been removed from the fleet.")
            self._rows[folder.name] = (time.monotonic(), row := found[0])
        self._update(folder, row, whole)
        return bool(row.is_active)

    def listed(self, folder: Path) -> dict[str, Any]:
        self.sync(folder, whole=False)
        summary, is_current = home.cached(folder, home.SUMMARY)
        # Not Run.summary, which asks who owns the run and so fetches all of it.
        return summary if is_current else Run(folder).cache_summary()

    def expire(self, folder: Path) -> None:
        self._rows.pop(folder.name, None)

    def post(self, folder: Path, name: str, text: str) -> None:
        from farm.fleet import leases

        def post(db: Connection) -> None:
            with db.transaction():
                if not (row := leases.lock(db, folder.name)) or (name == "stop" and not row.job):
                    return
                query = "INSERT INTO farm_inbox VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
                db.execute(query, [row.id, name, text.encode(errors="replace")])
                if name == "stop" and (not row.host or row.is_silent):  # nobody would read it
                    leases.move(db, row.id, row.job)

        self.database.do(post)
        self.expire(folder)

    def add_mark(self, folder: Path, line: bytes) -> None:
        query = """WITH counted AS (UPDATE farm_runs SET marks = marks + 1 WHERE id = %s RETURNING id, marks)
                   INSERT INTO farm_marks SELECT id, marks, %s FROM counted"""
        self.database.run(query, folder.name, line)
        self.expire(folder)
        self.sync(folder)

    def remove(self, folder: Path) -> None:
        self.database.run("DELETE FROM farm_runs WHERE id = %s AND job IS NULL", folder.name)
        if self.database.rows("SELECT id FROM farm_runs WHERE id = %s", folder.name):
            raise home.is_running(folder)

    def _update(self, folder: Path, row: Any, whole: bool) -> None:
        if folder.exists() and not (self.has(folder) and self._is_behind(Position.read(folder), row, whole)):
            return
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (folder.parent / ".copies.lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if folder.exists():
                    self._pull(folder, row, whole)
                    return
                shutil.rmtree(draft := folder.with_name(f".{row.id}"), ignore_errors=True)
                draft.mkdir(mode=0o700)
                Position(self.id).write(draft)
                self._pull(draft, row, whole)
                if row.name:
                    (draft / "name").write_text(row.name)
                draft.rename(folder)
        except OSError as error:
            raise FarmError(f"Cannot write {folder}: {error.strerror}.", "Make room under FARM_HOME.") from error

    def _is_behind(self, at: Position, row: Any, whole: bool) -> bool:
        return bool(at.outline < row.pieces or at.marks < row.marks or (whole and at.rest < row.pieces))

    def _pull(self, folder: Path, row: Any, whole: bool) -> None:
        """The journal comes last. A copy that was whole stays so, since another command may be reading it."""
        at = Position.read(folder)
        last = max(row.pieces, at.outline)
        pull = partial(store.pull, folder=folder, run=row.id, last=last)
        if (whole or at.rest or row.marks) and at.rest < last:
            self.database.do(partial(pull, after=at.rest, part="rest"))
            at.rest = last
        if at.outline < last:
            self.database.do(partial(pull, after=at.outline, part="outline"))
            at.outline = last
        if at.marks < row.marks:
            lines = self.database.rows("SELECT line FROM farm_marks WHERE run = %s ORDER BY number", row.id)
            write_whole(folder / MARKS, b"".join(found.line + b"\n" for found in lines))
            at.marks = len(lines)
        at.write(folder)


@cache
def of(url: str) -> Copies:
    return Copies(url)
