"""The database as plain SQL: the schema, each table's rows, then sequences and constraints."""

import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from sandbox.checkpoint import pieces
from sandbox.protocol import DATABASE_URL

PSQL = ("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")
COPY = re.compile(rb"^COPY (\S+) [^\n]*FROM stdin;\n", re.MULTILINE)
RANDOM_KEY = re.compile(rb"^\\(un)?restrict \w+\n", re.MULTILINE)


def stamp() -> str:
    """A value that changes with every write. Waits for the server, and is empty if the database is gone."""
    query = "select pg_postmaster_start_time(), pg_current_snapshot() from pg_database where datname = 'app'"
    command = [*PSQL, DATABASE_URL.rsplit("/", 1)[0] + "/postgres", "--command", query]
    deadline = time.monotonic() + 60
    while (result := subprocess.run(command, capture_output=True, text=True)).returncode:
        if time.monotonic() > deadline:
            raise RuntimeError(f"Postgres does not answer: {result.stderr}")
        time.sleep(0.03)
    return result.stdout.strip()


def has_tables() -> bool:
    stamp()
    query = "select exists (select from pg_stat_user_tables)"
    return subprocess.run([*PSQL, DATABASE_URL, "--command", query], capture_output=True).stdout.strip() == b"t"


def dump() -> Iterator[tuple[str, bytes]]:
    command = ["pg_dump", "--no-owner", "--no-privileges", "--lock-wait-timeout=20s", DATABASE_URL]
    text = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    between, position = [], 0
    while copy := COPY.search(text, position):
        between.append(text[position : copy.start()])
        position = text.index(b"\n\\.\n", copy.end() - 1) + 4
        yield from pieces.split(f"rows/{quote(copy[1], safe='')}.sql", text[copy.start() : position])
    schema, *rest = *between, text[position:]
    yield "schema.sql", RANDOM_KEY.sub(b"", schema)
    yield "constraints.sql", RANDOM_KEY.sub(b"", b"".join(rest))


def load(folder: Path) -> None:
    stamp()
    rows = [pieces.join(table) for table in sorted(folder.glob("rows/*"))]
    script = b"".join([(folder / "schema.sql").read_bytes(), *rows, (folder / "constraints.sql").read_bytes()])
    subprocess.run([*PSQL, "--single-transaction", DATABASE_URL], input=script, stdout=subprocess.DEVNULL, check=True)
