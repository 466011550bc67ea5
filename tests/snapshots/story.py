"""A small scripted run whose checkpoints differ in code, rows and local files."""

import urllib.request

from tests.support import counter
from tests.support.cli import wait_until
from tests.support.model import bash, commit, say, write

FIRST = (
    """psql "$DATABASE_URL" -qc "create table notes (id serial, title text); insert into notes values (1, 'Milk')" """
)
SECOND = """psql "$DATABASE_URL" -qc "insert into notes values (2, 'Café')" """
ROWS = 'psql "$DATABASE_URL" -Atc "select title from notes order by id"'
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def script(model):
    model.script(
        "generator",
        counter.write_app() + write(".gitignore", "count.txt\n") + bash(f"printf 41 > count.txt && {FIRST}"),
        commit("Add the counter"),
        bash(f"printf 50 > count.txt && sed -i s/Counter/Tally/ index.html && {SECOND}"),
        commit("Call it a tally"),
        say(),
    )


def number_of(run, message):
    return next(checkpoint.number for checkpoint in run.state.checkpoints if message in checkpoint.message)


def first_line(process):
    """Of a command that goes on running."""
    out, err = process.stem.with_suffix(".out"), process.stem.with_suffix(".err")
    wait_until(lambda: "\n" in out.read_text() or process.poll() is not None, 300)
    assert process.poll() is None, err.read_text()
    return out.read_text().splitlines()[0]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
