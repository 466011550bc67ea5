"""A long scripted build with faults throughout: the controller's memory must stay flat, and the run folder linear."""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from threading import Thread

from farm.containers import engine, images
from tests.support import counter
from tests.support.cli import Farm, docker
from tests.support.model import Error, Model, Raw, Reply, bash, say

FAULT_EVERY = 25
COMMIT_EVERY = 20
COMPACT_EVERY = 250
SAMPLES = 10
FAULTS = {
    "overloaded": Error(529),
    "stream cut": replace(say(), then="cut"),
    "CLI killed": bash("kill -9 $PPID"),
    "rate limit": Error(429, headers={"retry-after": "1"}),
    "services killed": bash("for pid in $(cat ~/services/*.pid); do kill -9 -- -$pid; done"),
    "stream stalled": replace(say(), then="stall"),
    "server left running": bash("python3 -m http.server 0 --bind 127.0.0.1 > /dev/null 2>&1 &"),
    "no answer": Raw(),
}


def work(number: int) -> Reply:
    """About 1.5 kB of new output, a changed file and now and then a new row."""
    if number % COMMIT_EVERY == 0:
        row = f'psql "$DATABASE_URL" -qc "create table if not exists t (n int); insert into t values ({number})"'
        return bash(f"{row}; git add -A && git commit -qm 'Step {number}'")
    reply = bash(f"head -c 1100 /dev/urandom | base64 | tee notes-{number % 40}.txt")
    return reply.using(input_tokens=290_000) if number % COMPACT_EVERY == COMPACT_EVERY - 1 else reply


class Build:
    def __init__(self, folder: Path, calls: int) -> None:
        self.model, self.calls, self.injected = Model(), calls, Counter[str]()
        self.farm, self.began = Farm(folder, self.model), time.monotonic()
        self.model.script("generator", counter.write_app())
        self.model.script("compaction", *[say("<summary>Keep writing notes.</summary>")] * calls)
        for number in range(1, calls + 1):
            if number % FAULT_EVERY == 0:
                name = list(FAULTS)[number // FAULT_EVERY % len(FAULTS)]
                self.model.script("generator", FAULTS[name])
                self.injected[name] += 1
            self.model.script("generator", lambda _, number=number: self.turn(number))
        self.model.script("generator", say())
        options = ("--budget", "2000", "--set", "gateway.silence_seconds=5")
        self.process = self.farm.start("build", "A counter", "--recipe", "solo", "--json", *options)

    def turn(self, number: int) -> Reply:
        for earlier in self.model.requests[-12:-2]:
            earlier.body = {}  # or the scripted model would keep gigabytes
        if number % (self.calls // SAMPLES) == 0:
            self.sample(number)
        if number in (self.calls // 3 + 1, self.calls * 2 // 3 + 1):
            self.injected["sandbox removed"] += 1
            Thread(target=docker, args=("rm", "-f", *self.farm.containers())).start()
        return work(number)

    def sample(self, number: int) -> None:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        memory = int(status["VmRSS"].split()[0]) / 1024
        size = sum(path.stat().st_size for path in self.farm.home.rglob("*") if path.is_file())
        seconds = time.monotonic() - self.began
        print(f"{number:6} {seconds:8.0f} {memory:10.1f} {size / 1e6:10.2f} {size / number / 1e3:10.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000, help=f"tool calls, at least {SAMPLES}")
    calls = max(SAMPLES, parser.parse_args().calls)
    with engine.client() as api:
        images.ensure(api, print)
    print(f"{'CALLS':>6} {'SECONDS':>8} {'MEMORY MB':>10} {'FOLDER MB':>10} {'KB A CALL':>10}")
    with tempfile.TemporaryDirectory() as folder:
        build = Build(Path(folder), calls)
        try:
            run, left = build.farm.finish(build.process, 7200).exited(0).json, build.farm.containers()
        finally:
            build.farm.clean_up(containers=True)
    print("Faults:", ", ".join(f"{name} {count}" for name, count in build.injected.items()))
    print(f"{run['status']}, with {len(run['checkpoints'])} checkpoints and {len(left)} containers left.")
    print(f"Metered ${run['cost_usd']:.4f}; the scripted provider billed ${build.model.ledger_usd:.4f}.")


if __name__ == "__main__":
    main()
