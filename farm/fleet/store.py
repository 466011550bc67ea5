"""Runs' pieces in Postgres. A write names the job that makes it, and is refused unless that job holds the lease."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Literal

from farm.errors import FarmError
from farm.fleet import pieces
from farm.fleet.database import Connection
from farm.fleet.pieces import OUTLINE, PIECE_BYTES, Piece
from farm.runs.events import Event
from farm.snapshots.parts import JOURNAL

# One statement, so that a host which is cut off or frozen never holds the run's row against a takeover.
WRITE = """
WITH held AS (
    UPDATE farm_runs SET pieces = greatest(pieces, %(published)s), seen = now(),
                         job = CASE WHEN %(release)s THEN NULL ELSE job END
    WHERE id = %(run)s AND job IS NOT DISTINCT FROM %(job)s RETURNING id
), added AS (
    INSERT INTO farm_pieces
    SELECT id, %(after)s + place, path, start, content FROM held,
        unnest(%(paths)s::text[], %(starts)s::bigint[], %(contents)b::bytea[])
        WITH ORDINALITY AS piece(path, start, content, place)
    ON CONFLICT DO NOTHING
)
SELECT FROM held"""


class LeaseLost(FarmError):
    def __init__(self, run: str) -> None:
        super().__init__(f"Run {run} is no longer this host's.")


def batches(new: Iterable[Piece]) -> Iterator[tuple[list[Piece], bool]]:
    """At least one, each with whether it is the last."""

    def filled() -> Iterator[list[Piece] | None]:
        batch: list[Piece] = []
        size = 0
        for piece in new:
            if size >= PIECE_BYTES:
                yield batch
                batch, size = [], 0
            batch.append(piece)
            size += len(piece.content)
        yield from (batch, None)

    return ((batch or [], following is None) for batch, following in pairwise(filled()))


def write(
    db: Connection, run: str, job: int | None, after: int, batch: list[Piece], publish: bool, release: bool = False
) -> int:
    """Returns the last piece's number. Readers see nothing until it is published. Safe to repeat."""
    last = after + len(batch)
    values = {"run": run, "job": job, "after": after, "published": last * publish, "release": release}
    columns = {"paths": [p.path for p in batch], "starts": [p.start for p in batch]}
    if not db.execute(WRITE, values | columns | {"contents": [p.content for p in batch]}).rowcount:
        raise LeaseLost(run)
    return last


def add(db: Connection, run: str, new: Iterable[Piece]) -> int:
    """Write without a lease, in a transaction that has locked the run's row."""
    job, number = db.execute("SELECT job, pieces FROM farm_runs WHERE id = %s", [run]).fetchall()[0]
    db.execute("DELETE FROM farm_pieces WHERE run = %s AND number > %s", [run, number])
    for batch, is_last in batches(new):
        number = write(db, run, job, number, batch, is_last)
    return int(number)


def journal(db: Connection, run: str, *events: Event) -> None:
    """Append to the journal of a run that no host has."""
    query = """SELECT start + length(content) FROM farm_pieces JOIN farm_runs ON id = run
               WHERE run = %s AND path = %s AND number <= pieces ORDER BY number DESC LIMIT 1"""
    (end,) = db.execute(query, [run, JOURNAL]).fetchall()[0]
    add(db, run, [Piece(JOURNAL, end, "".join(f"{event.model_dump_json()}\n" for event in events).encode())])


def pull(db: Connection, folder: Path, run: str, after: int, last: int, part: Literal["outline", "rest"]) -> None:
    query = """SELECT path, start, content FROM farm_pieces
               WHERE run = %s AND number > %s AND number <= %s AND (path = ANY(%s)) = %s ORDER BY number"""
    values = [run, after, last, OUTLINE, part == "outline"]
    # Streamed, since a run can be larger than memory.
    with db.cursor(binary=True) as cursor, closing(cursor.stream(query, values)) as rows:  # type: ignore[type-var]
        pieces.apply(folder, (Piece(*row) for row in rows))
