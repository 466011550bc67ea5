"""The fleet's hosts as Postgres knows them."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from farm.errors import BadInput
from farm.fleet import leases
from farm.fleet.database import Database

HOSTS = f"""
SELECT name, version, slots, fault, extract(epoch FROM now() - seen)::float AS seen_seconds_ago,
       CASE WHEN seen IS NULL THEN 'stopped' WHEN {leases.SILENT} THEN 'silent' WHEN draining THEN 'drained'
            WHEN fault <> '' THEN 'faulty' ELSE 'ready' END AS health,
       array(SELECT id FROM farm_runs WHERE host = farm_hosts.name AND job IS NOT NULL ORDER BY job) AS runs
FROM farm_hosts ORDER BY name"""


def listed(database: Database) -> list[dict[str, Any]]:
    return [row._asdict() for row in database.rows(HOSTS)]


def named(database: Database, name: str) -> dict[str, Any] | None:
    return next((host for host in listed(database) if host["name"] == name), None)


def queued(database: Database) -> list[str]:
    return [row.id for row in database.rows("SELECT id FROM farm_runs WHERE job > 0 AND host IS NULL ORDER BY job")]


def drain(database: Database, names: list[str], progress: Callable[[str], None]) -> None:
    """Returns when their runs have each taken a checkpoint and gone back to the queue."""
    if unknown := [name for name in names if not named(database, name)]:
        raise BadInput(f"The fleet has no host `{unknown[0]}`.", "`farm fleet ls` lists the hosts.")
    database.run("UPDATE farm_hosts SET draining = true WHERE name = ANY(%s)", names)
    for name in names:
        if (host := named(database, name)) and host["runs"]:
            progress(f"{name}: moving {', '.join(host['runs'])}")
        while (host := named(database, name)) and host["runs"]:
            database.do(partial(leases.sweep, host=name))  # there may be no worker left to do it
            time.sleep(0.5)
