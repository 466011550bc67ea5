"""The connection to the fleet's Postgres, which outlasts an outage."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import namedtuple_row

from farm.errors import BadInput, FarmError
from farm.runs.home import FLEET_VARIABLE

T = TypeVar("T")
Connection = psycopg.Connection[Any]
FORMAT = 1
RETRY_S = 0.5
# A cut cable closes nothing, so both ends must notice silence well within a lease.
CLIENT_SIDE = {
    "connect_timeout": 5,
    "tcp_user_timeout": 8000,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 2,
    "application_name": "farm",
}
SERVER_SIDE = """SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
                 SET idle_in_transaction_session_timeout = '60s'"""


class Unreachable(FarmError):
    pass


def fleet_url() -> str:
    if not (url := os.environ.get(FLEET_VARIABLE)):
        raise BadInput(f"{FLEET_VARIABLE} is not set.", "`farm fleet init` starts a fleet, and prints its value.")
    return url


def conninfo(url: str) -> str:
    try:
        return make_conninfo("", **CLIENT_SIDE | conninfo_to_dict(url))  # type: ignore[arg-type]
    except psycopg.Error:  # its message quotes the address, password and all
        hint = "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        raise BadInput(f"{FLEET_VARIABLE} is not a Postgres address.", hint) from None


class Database:
    def __init__(self, url: str, patience: float = 0) -> None:
        self.conninfo, self.patience = conninfo(url), patience
        self._connection: Connection | None = None
        self._lock = threading.RLock()

    def do(self, action: Callable[[Connection], T]) -> T:
        """An action that an outage cuts is done again, so it must be safe to repeat."""
        with self._lock:
            deadline = time.monotonic() + self.patience
            while True:
                try:
                    return action(self._connected())
                except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
                    self.close()
                    if time.monotonic() >= deadline:
                        hint = f"Check {FLEET_VARIABLE}. Unset it to work on this machine alone."
                        said = str(error).strip().partition("\n")[0]
                        raise Unreachable(f"The fleet's Postgres does not answer: {said}", hint) from error
                    time.sleep(RETRY_S)
                except (psycopg.errors.UndefinedTable, psycopg.errors.InsufficientPrivilege) as error:
                    said = error.diag.message_primary or ""
                    raise FarmError(f"That database is not ready for a fleet: {said}.", "farm fleet init") from error

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.do(lambda db: db.execute(query, values).fetchall())

    def run(self, query: str, *values: object) -> None:
        self.do(lambda db: db.execute(query, values))

    def close(self) -> None:
        if self._connection:
            with suppress(psycopg.Error):
                self._connection.close()
        self._connection = None

    def identify(self) -> str:
        """The fleet's id."""
        fleet = self.rows("SELECT id::text, format FROM farm_fleet")[0]
        if fleet.format != FORMAT:
            message = f"The fleet's tables have format {fleet.format}, and this farm uses {FORMAT}."
            raise FarmError(message, "Use the version of the farm that made the fleet.")
        return str(fleet.id)

    def _connected(self) -> Connection:
        if not self._connection:
            self._connection = psycopg.connect(self.conninfo, autocommit=True, row_factory=namedtuple_row)
            self._connection.execute(SERVER_SIDE)
        return self._connection


def prepare(db: Connection) -> None:
    """Make the tables, unless they are there."""
    from procrastinate.schema import SchemaManager

    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(hashtext('farm_fleet'))")
        found = db.execute("SELECT to_regclass('farm_fleet') AS ours, to_regclass('procrastinate_jobs') AS jobs")
        ours, jobs = found.fetchall()[0]
        if jobs and not ours:
            raise BadInput("Another program keeps its jobs in that database.", "Give the fleet a database of its own.")
        if not ours:
            db.execute(SchemaManager.get_schema())
            db.execute(Path(__file__).with_name("schema.sql").read_text())
            db.execute("INSERT INTO farm_fleet (format) VALUES (%s)", [FORMAT])
