"""Checkpoints against `docker commit`, a run folder's growth, the wait for `open`, and the demo's snapshot.

The app is the scaffold with its development servers running. Between two checkpoints one line is added to a source
file and committed, one row is changed and one is added.
"""

import argparse
import asyncio
import os
import random
import shlex
import statistics
import tempfile
import time
import urllib.request
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from farm.agents.workspace import Workspace
from farm.assets import scaffold
from farm.containers import engine, images
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.run import Run
from farm.settings.model import Settings
from farm.site import open_site
from tests.support.cli import Farm, docker, wait_until

PARTS = ("hold", "growth", "open", "demo")
CHANCE = random.Random(1)


def row(label: str, figure: str, target: str = "") -> None:
    print(f"{label:58}{figure:>14}  {target}".rstrip(), flush=True)


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


async def sql(workspace: Workspace, statements: str) -> None:
    await (await workspace.box()).run(f'psql "$DATABASE_URL" -v ON_ERROR_STOP=1 -qc {shlex.quote(statements)}')


@asynccontextmanager
async def working(rows: int) -> AsyncIterator[Workspace]:
    run, owner = create(Submission(Brief(prompt="Benchmark", settings=Settings()), scaffold(backend=True)))
    with owner:
        async with open_site(run, None, print) as site, aclosing(Workspace(site)) as workspace:
            await (await workspace.serve()).run("app restart")
            await sql(workspace, "create table items (id serial primary key, title text, body text)")
            filler = f"select 'Item ' || n, md5(n::text) || md5((-n)::text) from generate_series(1, {rows}) n"
            await sql(workspace, f"insert into items (title, body) {filler}")
            await workspace.checkpoint("build-1", "")
            yield workspace


async def change(workspace: Workspace, rows: int) -> int:
    """Returns how many bytes are new."""
    line, changed, added = (CHANCE.randbytes(32).hex() for _ in range(3))
    await (await workspace.box()).run(f"cd /app && echo '// {line}' >> frontend/src/App.tsx && git commit -qam Change")
    update = f"update items set body = '{changed}' where id = {CHANCE.randint(1, rows)}"
    await sql(workspace, f"{update}; insert into items (title, body) values ('New', '{added}')")
    return len(line + changed + added)


async def held(workspace: Workspace) -> float:
    """What the gateway does while it holds the model's reply."""
    began = time.monotonic()
    assert await workspace.is_due("build-1", 1)
    await workspace.checkpoint("build-1", "")
    return time.monotonic() - began


def commit(container: str) -> tuple[float, int]:
    began = time.monotonic()
    image = docker("commit", container).strip()
    seconds = time.monotonic() - began
    try:
        return seconds, int(docker("history", "--human=false", "--format", "{{.Size}}", image).split()[0])
    finally:
        docker("rmi", "--no-prune", image)


async def against_commit(repeats: int, rows: int = 1000) -> None:
    samples = []
    async with working(rows) as workspace:
        for _ in range(repeats):
            await asyncio.sleep(0.5)  # the agent's turn: the next checkpoint's process starts meanwhile
            await change(workspace, rows)
            before, seconds = size(workspace.run.folder), await held(workspace)
            ours = (seconds, size(workspace.run.folder) - before)
            samples.append((*ours, *await asyncio.to_thread(commit, (await workspace.box()).container)))
    seconds, stored, its_seconds, its_stored = map(statistics.median, zip(*samples, strict=True))
    row(f"A checkpoint holds the agent up ({rows:,} rows)", f"{seconds:.3f} s")
    row("`docker commit` of the same container", f"{its_seconds:.3f} s")
    row("  ratio", f"{seconds / its_seconds:.2f}", "at most 0.5")
    row("A checkpoint stores", f"{stored / 1e3:,.1f} kB")
    row("`docker commit` stores", f"{its_stored / 1e3:,.1f} kB")
    row("  ratio", f"{stored / its_stored:.3%}", "at most 1%")


async def growth(count: int, rows: int) -> None:
    async with working(rows) as workspace:
        run, changed, holds = workspace.run, 0, []
        await asyncio.to_thread(run.objects.pack)
        row(f"The packed run folder with {rows:,} rows", f"{(first := size(run.folder)) / 1e3:,.0f} kB")
        for number in range(1, count + 1):
            changed += await change(workspace, rows)
            holds.append(await held(workspace))
            if number % max(1, count // 5) == 0:
                await asyncio.to_thread(run.objects.pack)
                grown = size(run.folder) - first
                label = f"  growth by {number} checkpoints, which changed {changed / 1e3:,.1f} kB"
                row(label, f"{grown / 1e3:,.0f} kB", f"{grown / number / 1e3:.1f} kB each")
        row("  each held the agent up (median, longest)", f"{statistics.median(holds):.2f}, {max(holds):.2f} s")


async def run_with(rows: int) -> Run:
    async with working(rows) as workspace:
        return workspace.run


def first_answer(farm: Farm, run: Run) -> float:
    began, process = time.monotonic(), farm.start("open", run.id)
    try:
        printed = process.stem.with_suffix(".out")
        wait_until(lambda: printed.read_text().endswith("\n") or process.poll() is not None)
        assert process.poll() is None, farm.finish(process).err
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in ("/", "/api/health"):
            direct.open(printed.read_text().strip() + path).read()
        return time.monotonic() - began
    finally:
        process.terminate()
        process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--repeats", type=int, default=7, help="the table shows medians")
    parser.add_argument("--checkpoints", type=int, default=500)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    with engine.client() as api:
        images.ensure(api, print)
    with tempfile.TemporaryDirectory() as folder:
        farm = Farm(Path(folder))
        os.environ["FARM_HOME"] = str(farm.home)
        if "hold" in arguments.only:
            asyncio.run(against_commit(arguments.repeats))
        if "growth" in arguments.only:
            asyncio.run(growth(arguments.checkpoints, arguments.rows))
        for rows in (1000, arguments.rows) if "open" in arguments.only else ():
            run = asyncio.run(run_with(rows))
            seconds = statistics.median(first_answer(farm, run) for _ in range(arguments.repeats))
            row(f"From `farm open` to the app's answer ({rows:,} rows)", f"{seconds:.2f} s", "at most 4 s")
        if "demo" in arguments.only:
            demo = farm("demo", "--json").exited(0).json["id"]
            written = farm("snapshot", demo, "-o", "demo.farm", "--json").exited(0).json["bytes"]
            row("The demo's snapshot", f"{written / 1e6:.2f} MB", "under 10 MB")


if __name__ == "__main__":
    main()
