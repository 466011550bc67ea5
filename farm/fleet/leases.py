"""Who may carry a run. The lease is a job's id, and each move makes a new job, so no old job can act on the run."""

from typing import Any

import procrastinate

from farm.fleet import store
from farm.fleet.database import Connection
from farm.runs.events import Ended, Notice, Queued
from farm.runs.queue import STOPPED_BY_COMMAND

LEASE_S = 20
TAKEOVERS = 3
TASK = "carry"
SILENT = f"seen < now() - interval '{LEASE_S} seconds'"


def lock(db: Connection, run: str) -> Any:
    """The run's row, if it has one, held until the transaction ends."""
    query = f"SELECT *, {SILENT} AS is_silent FROM farm_runs WHERE id = %s FOR UPDATE"
    return db.execute(query, [run]).fetchone()


def enqueue(db: Connection, run: str, takeovers: int = 0, first: bool = False) -> None:
    """In the caller's transaction. The job holds the run's id and nothing else."""
    app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())
    job = app.configure_task(TASK, connection=db, priority=int(first)).defer(run=run)
    query = "UPDATE farm_runs SET job = %s, host = NULL, seen = NULL, takeovers = %s WHERE id = %s"
    db.execute(query, [job, takeovers, run])


def claim(db: Connection, run: str, job: int, host: str) -> int | None:
    """How many pieces the run has, or None if it has moved on from this job."""
    query = "UPDATE farm_runs SET host = %s, seen = now() WHERE id = %s AND job = %s RETURNING pieces"
    row = db.execute(query, [host, run, job]).fetchone()
    return row.pieces if row else None


def renew(db: Connection, jobs: list[int]) -> None:
    query = """UPDATE farm_runs SET seen = now()
               WHERE id IN (SELECT id FROM farm_runs WHERE job = ANY(%s::bigint[]) FOR UPDATE SKIP LOCKED)"""
    db.execute(query, [jobs])


def move(db: Connection, run: str, job: int, fault: str = "") -> None:
    """Take a run from a job that did not end it. Only a move for a fault counts against the limit."""
    with db.transaction():
        if not (row := lock(db, run)) or row.job != job:
            return
        # Left `doing`, the job would stay for ever: Procrastinate does not look after those of dead workers.
        db.execute("DELETE FROM procrastinate_jobs WHERE id = %s", [job])
        host, resume = f"Host {row.host}" if row.host else "Its host", f"farm resume {run}"
        stop = db.execute("DELETE FROM farm_inbox WHERE run = %s AND name = 'stop' RETURNING content", [run]).fetchone()
        if stop:
            ending = Ended(status="stopped", reason=stop.content.decode() or STOPPED_BY_COMMAND, hint=resume)
        elif fault and row.takeovers >= TAKEOVERS:
            reason = f"{host} {fault}, and the run has been taken over {TAKEOVERS} times already."
            ending = Ended(status="error", reason=reason, hint=resume)
        else:
            text = f"{host} {fault or 'gave the run up'}. It goes on from its last checkpoint, on the next free host."
            store.journal(db, run, Queued(budget=row.budget), Notice(topic="takeover" if fault else "moved", text=text))
            enqueue(db, run, row.takeovers + bool(fault), first=True)
            return
        store.journal(db, run, ending)
        db.execute("UPDATE farm_runs SET job = NULL WHERE id = %s", [run])


def sweep(db: Connection, host: str | None = None) -> list[str]:
    """Move the runs whose leases have run out: all of them, or one host's."""
    # A worker can die between taking a job and claiming its run. The lease then counts from now.
    db.execute(
        """UPDATE farm_runs SET seen = now() WHERE job IS NOT NULL AND seen IS NULL
           AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE id = job AND status = 'todo')"""
    )
    query = f"""SELECT id, job FROM farm_runs WHERE job IS NOT NULL AND {SILENT}
                AND (%(host)s::text IS NULL OR host = %(host)s) LIMIT 1 FOR UPDATE SKIP LOCKED"""
    moved: list[str] = []
    while True:
        with db.transaction():
            if not (row := db.execute(query, {"host": host}).fetchone()):
                return moved
            move(db, row.id, row.job, f"was silent for {LEASE_S} s")
        moved.append(row.id)
