"""Puts a run in the fleet's queue. After that the submitting machine has no part in it."""

from contextlib import suppress

from farm.errors import BadInput
from farm.fleet import leases, store
from farm.fleet.copies import Copies, Position
from farm.fleet.database import Connection
from farm.fleet.pieces import Extent, Reader, in_pieces, settings_piece
from farm.gateway import prices
from farm.loop.preflight import ROLES
from farm.runs import home
from farm.runs.creation import NameTaken
from farm.runs.events import Queued
from farm.runs.run import Run
from farm.settings.model import Settings
from farm.snapshots.parts import SPEC


def check(settings: Settings) -> None:
    """What can be known without a key or an engine, which are the hosts' to have."""
    if settings.group.budget:
        hint = f"Give each run its own --budget, or unset {home.FLEET_VARIABLE}."
        raise BadInput("A fleet cannot hold runs to a shared `group.budget`.", hint)
    for role in (*ROLES, "app"):
        prices.tariff(settings.model_for(role), settings.gateway.prices)


def submit(copies: Copies, run: Run, budget: float) -> None:
    """The caller owns the new run, whose folder becomes the fleet's copy."""
    run.append(Queued(budget=budget))

    def insert(db: Connection) -> int:
        with db.transaction():
            query = "INSERT INTO farm_runs (id, name, budget) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
            if db.execute(query, [run.id, run.brief.name, budget]).rowcount:
                store.add(db, run.id, [settings_piece(run)])
                count = store.add(db, run.id, Reader(run).up_to(Extent.of(run)))
                leases.enqueue(db, run.id)
                return count
            if leases.lock(db, run.id):  # an outage hid that the first attempt worked
                return 0
            raise NameTaken(f"A run is named `{run.brief.name}` already.", "Choose another name, or `farm rm` it.")

    # First, so that from here on a crash cannot leave a run that this machine and the fleet both take for theirs.
    Position(copies.id).write(run.folder)
    count = copies.database.do(insert)
    Position(copies.id, count, count).write(run.folder)


def resubmit(copies: Copies, run: Run, budget: float) -> None:
    """With the settings and the spec as they now are in the copy."""
    changed = [settings_piece(run)]
    with suppress(FileNotFoundError):
        changed += in_pieces(SPEC, (run.folder / SPEC).read_bytes())
    known = Position.read(run.folder).outline

    def update(db: Connection) -> None:
        with db.transaction():
            if not (row := leases.lock(db, run.id)) or row.job or row.pieces != known:
                raise BadInput(f"Run {run.id} has just been resumed or removed.", f"farm show {run.id}")
            db.execute("DELETE FROM farm_inbox WHERE run = %s AND name = 'stop'", [run.id])
            db.execute("UPDATE farm_runs SET budget = %s WHERE id = %s", [budget, run.id])
            store.add(db, run.id, changed)
            store.journal(db, run.id, Queued(budget=budget))
            leases.enqueue(db, run.id)

    copies.database.do(update)
    copies.expire(run.folder)
