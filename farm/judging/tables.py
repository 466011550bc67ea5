"""Finds tables that the generator's database has and the app's migrations do not make."""

import re
from urllib.parse import unquote

from farm.assets import Files
from farm.containers.box import Box
from farm.runs.events import Checkpoint
from farm.runs.run import Run
from sandbox.protocol import DATABASE_URL, Startup

MIGRATES = re.compile(rb"""^\s*migrate\s*=\s*["']+[^"'\s]""", re.MULTILINE)
TABLES = "select format('%I.%I', schemaname, tablename) from pg_tables"


async def compare_tables(run: Run, checkpoint: Checkpoint, source: Files, stage: Box) -> Startup:
    """An app that uses such a table only later would come up, and then fail in front of the evaluator."""
    dumped = {path.split("/")[2] for path in run.objects.listing(checkpoint.commit, "db/rows")}
    # With no migrate step, an app may make its tables as it goes.
    if not (dumped and "farm.toml" in source and MIGRATES.search(source["farm.toml"].content)):
        return Startup()
    made = await stage.run(f'psql -XAt {DATABASE_URL}_lane0 -c "{TABLES}"')
    missing = {unquote(name.removesuffix(".sql")) for name in dumped} - set(made.decode(errors="replace").splitlines())
    if not missing:
        return Startup()
    log = f"A database that is migrated from nothing lacks these tables of yours: {', '.join(sorted(missing))}."
    return Startup("migrate", f"{log}\nAdd a migration for each, or drop it.")
