"""What mirroring a run costs, and from that how many runs one Postgres can carry.

The runs are made up, so that no container competes for the machine. The journal, the checkpoints, the mirror and
the Postgres of `farm fleet init` are real. Their text is this repository's code, and their evidence is random bytes.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.assets import PACKAGE, File, scaffold
from farm.containers import engine
from farm.fleet import carrier, leases, submission
from farm.fleet.copies import Copies
from farm.fleet.mirror import Mirror
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.events import Acted, Ended, Reserved, Settled, StepFinished, StepStarted
from farm.runs.results import Spec
from farm.settings.model import Settings
from tests.fleet.postgres import add_checkpoint, postgres
from tests.support.cli import docker

TEXT = "".join(path.read_text() for path in sorted(PACKAGE.rglob("*.py")))
CALL_BYTES, CALLS_A_CHECKPOINT, CALLS_A_STEP, EVIDENCE_BYTES = 6000, 6, 100, 2 << 20
SECONDS_A_CALL = 5


class MadeUpRun:
    def __init__(self, url, copies, seed):
        self.run, owner = create(Submission(Brief(prompt="An app", settings=Settings()), scaffold(True)))
        with owner:
            submission.submit(copies, self.run, 150)
        job = copies.database.rows("SELECT job FROM farm_runs WHERE id = %s", self.run.id)[0].job
        self.mirror = Mirror(url, self.run, job, copies.database.do(lambda db: leases.claim(db, self.run.id, job, "a")))
        self.random, self.files, self.said = random.Random(seed), self.run.objects.read("checkpoints"), b""
        self.run.recordings.mkdir()
        self.mirror.start()

    def call(self):
        """Returns how long the call had to wait for its reservation."""
        run, number = self.run, self.run.state.calls
        step = f"build-{number // CALLS_A_STEP}"
        if number % CALLS_A_STEP == 0:
            run.append(StepStarted(step=step, role="generator"))
        began = time.perf_counter()
        run.append(Reserved(call=number, step=step, role="generator", model="m", usd=1))
        waited = time.perf_counter() - began
        text = TEXT[(start := self.random.randrange(len(TEXT) - CALL_BYTES)) : start + CALL_BYTES]
        self.said += (line := json.dumps({"text": text}).encode() + b"\n")
        with (run.recordings / "generator.jsonl").open("ab") as recording:
            recording.write(line)
        run.append(Settled(call=number, usd=0.01))
        run.append(Acted(role="generator", tool="Write", text=text[:100]))
        if run.state.calls % CALLS_A_CHECKPOINT == 0:
            self.files |= {f"app/{number % 50}.py": File(text.encode()), "conversation/all.jsonl": File(self.said)}
            add_checkpoint(run, self.files, step)
        if run.state.calls % CALLS_A_STEP == 0:
            run.evidence(step).mkdir(parents=True)
            (run.evidence(step) / "trace.zip").write_bytes(self.random.randbytes(EVIDENCE_BYTES))
            run.append(StepFinished(step=step, result=Spec(text="Done")))
        return waited

    def at_a_models_pace(self, calls):
        due, waits = time.monotonic() + self.random.uniform(0, SECONDS_A_CALL), []
        for number in range(calls):
            time.sleep(max(0, due + number * SECONDS_A_CALL - time.monotonic()))
            waits.append(self.call())
        return waits

    def end(self):
        self.run.append(Ended(status="built", reason="Done"))
        self.mirror.close(ended=True)


def cpu_seconds(container):
    with engine.client() as api:
        return api.stats(container, stream=False, one_shot=True)["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9


def memory_mb(container):
    lines = docker("exec", container, "sh", "-c", "grep -h ^Pss: /proc/[0-9]*/smaps_rollup || true").splitlines()
    return sum(int(line.split()[1]) for line in lines) / 1000


def spread(waits):
    return f"{statistics.median(waits) * 1000:.1f} ms median, {statistics.quantiles(waits, n=10)[-1] * 1000:.1f} ms p90"


def one_run(server, copies, folder, calls):
    sizes = "SELECT pg_total_relation_size('farm_pieces') AS stored, pg_current_wal_lsn() - '0/0' AS logged"
    before, cpu = copies.database.rows(sizes)[0], cpu_seconds(server.container)
    made = MadeUpRun(server.url, copies, 0)
    waits = [made.call() for _ in range(calls)]
    made.end()
    cpu, after = cpu_seconds(server.container) - cpu, copies.database.rows(sizes)[0]
    began = time.perf_counter()
    carrier.fetch(server.url, folder / "taken" / made.run.id, copies.database.rows("SELECT * FROM farm_runs")[0].pieces)
    fetched = time.perf_counter() - began
    size = sum(path.stat().st_size for path in made.run.folder.rglob("*") if path.is_file())
    print(f"One run of {calls} calls and {len(made.run.state.checkpoints)} checkpoints, {size / 1e6:.1f} MB on disk")
    print(f"  wait before a call   {spread(waits)}")
    print(f"  stored in Postgres   {(after.stored - before.stored) / 1e6:.1f} MB")
    print(f"  write-ahead log      {float(after.logged - before.logged) / 1e6:.1f} MB")
    print(f"  CPU of Postgres      {cpu:.2f} s")
    print(f"  fetching all of it   {fetched:.1f} s")


def a_crowd(server, copies, size):
    memory = memory_mb(server.container)
    runs = [MadeUpRun(server.url, copies, seed) for seed in range(size)]
    for made in runs:
        made.call()
    cpu, began = cpu_seconds(server.container), time.monotonic()
    with ThreadPoolExecutor(size) as pool:
        waits = [wait for found in pool.map(lambda made: made.at_a_models_pace(6), runs) for wait in found]
    cores = (cpu_seconds(server.container) - cpu) / (time.monotonic() - began)
    memory = memory_mb(server.container) - memory
    for made in runs:
        made.end()
    print(f"{size} runs at once, each with a call every {SECONDS_A_CALL} s")
    print(f"  wait before a call   {spread(waits)}")
    print(f"  CPU of Postgres      {cores:.1%} of a core, so {size / cores / 2:.0f} runs would take half a core")
    print(f"  memory of Postgres   {memory / size:.1f} MB a run")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=600)
    parser.add_argument("--crowd", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, postgres(Path(name, "server")) as server:
        os.environ["FARM_HOME"] = f"{name}/home"
        os.environ.pop("FARM_FLEET_URL", None)
        one_run(server, copies := Copies(server.url), Path(name), arguments.calls)
        a_crowd(server, copies, arguments.crowd)


if __name__ == "__main__":
    main()
