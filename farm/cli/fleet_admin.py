"""What the `fleet` commands do."""

import asyncio
import json
import logging
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from farm.cli.progress import emit, say
from farm.cli.table import table
from farm.errors import FarmError
from farm.fleet import hosts
from farm.fleet.database import Database, fleet_url, prepare
from farm.runs.home import FLEET_VARIABLE
from farm.settings.load import load
from farm.text import one_line

AT_ONCE = 8


def connect() -> Database:
    (database := Database(fleet_url())).identify()
    database.patience = 60
    return database


def init(address: str | None, listen: str, port: int) -> str | None:
    from farm.fleet import server

    if os.environ.get(FLEET_VARIABLE):
        Database(fleet_url()).do(prepare)
        if not connect().do(lambda db: db.pgconn.ssl_in_use):
            say(f"The connection is not encrypted. On a network, add sslmode=verify-full to {FLEET_VARIABLE}.")
        say(f"The database in {FLEET_VARIABLE} is ready. Next: farm fleet add HOST")
        return None
    url = server.start(address or socket.getfqdn(), listen, port, say)
    try:
        Database(url, patience=30).do(prepare)
    except FarmError as error:
        hint = f"If this machine has another address: docker rm -f {server.name()}; farm fleet init --address HOST"
        raise FarmError(str(error), hint) from error
    say(f"Set {FLEET_VARIABLE} to this URL, which holds the password. Next: farm fleet add HOST")
    return url


def on_each(names: list[str], action: Callable[[str], None]) -> None:
    """A host that fails does not keep the others from being done."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        attempts = [pool.submit(action, name) for name in dict.fromkeys(names)]
    errors = [error for attempt in attempts if (error := attempt.exception())]
    for error in errors[:-1]:
        say(f"farm: {error}\n{getattr(error, 'hint', '')}".rstrip())
    if errors:
        raise errors[-1]


def add(names: list[str], slots: int | None, config: Path | None) -> None:
    from farm.fleet import install
    from farm.fleet.remote import Remote
    from farm.loop.preflight import preflight

    database, settings = connect(), load([], {})
    remotes = {name: Remote(name, config) for name in names}
    ready = asyncio.run(preflight(settings, live=True, progress=say))
    assert ready.upstream
    variables = {FLEET_VARIABLE: fleet_url(), "FARM_MODEL": settings.model}
    variables |= {"ANTHROPIC_BASE_URL": ready.upstream.url, ready.upstream.source: ready.upstream.key}
    order = install.Order(variables, slots, ready.versions["architecture"])

    def add_one(name: str) -> None:
        with closing(remotes[name]) as remote:
            install.add(remote, order, database, say)

    on_each(names, add_one)


def drain(names: list[str]) -> None:
    hosts.drain(connect(), names, say)


def remove(names: list[str], gone: bool, config: Path | None) -> None:
    from farm.fleet import install
    from farm.fleet.remote import Remote

    def remove_one(name: str) -> None:
        if gone:
            say(f"{name}: forgotten. If it still exists, it still has the key and the fleet's password.")
        else:
            try:
                with closing(Remote(name, config)) as remote:
                    install.remove(remote)
            except FarmError as error:
                hint = f"It is drained. If it no longer exists, add --gone. {error.hint}"
                raise FarmError(str(error), hint) from error
        database.run("DELETE FROM farm_hosts WHERE name = %s", name)

    hosts.drain(database := connect(), names, say)
    on_each(names, remove_one)


def show(as_json: bool) -> None:
    listed, queued = hosts.listed(database := connect()), hosts.queued(database)
    if as_json:
        return emit(json.dumps({"hosts": listed, "queued": queued}))
    rows = [
        [
            *(host["name"], host["health"], f"{len(host['runs'])}/{host['slots']}", host["version"]),
            " ".join([*host["runs"], one_line(host["fault"])]).strip() or "-",
        ]
        for host in listed
    ]
    emit(table([["HOST", "HEALTH", "SLOTS", "VERSION", "RUNS"], *rows]))
    return say(f"Queued: {len(queued)}") if queued else None


def work(name: str | None, slots: int | None, check: bool) -> None:
    from farm.fleet.worker import Worker, log
    from farm.loop.preflight import preflight

    connect().close()
    ready = asyncio.run(preflight(settings := load([], {}), live=True, progress=say))
    if not check:
        logging.basicConfig(format="%(asctime)s %(message)s")
        log.setLevel(logging.INFO)
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # an outage is logged once, by the heartbeat
        asyncio.run(Worker(fleet_url(), name or socket.gethostname(), slots or ready.slots(settings)).serve())
