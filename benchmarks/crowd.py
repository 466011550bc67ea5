"""Forty scripted builds, submitted at once: do all finish, and is anything left behind?"""

import sys
import time
from pathlib import Path

from benchmarks.scratch import scratch_farm
from farm.runs import home
from tests.support import counter
from tests.support.model import say


def processes_of(farm):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"FARM_HOME={farm.home}".encode() in path.read_bytes():
                found.append(path.parent)
        except OSError:
            continue
    return found


def main(count=40):
    def generator(request):
        return counter.write_app() if "Build it." in request.new else say()

    generator.forever = True
    with scratch_farm() as (farm, model):
        model.script("generator", generator)
        began = time.monotonic()
        submitting = [farm.start("build", f"Counter {n}", "--recipe", "solo", "--detach") for n in range(count)]
        ids = [farm.finish(process).exited(0).out.strip() for process in submitting]
        submitted, most = time.monotonic() - began, 0
        while any(map(home.is_owned, home.folders())):
            most = max(most, sum(home.listed(folder)["status"] == "running" for folder in home.folders()))
            time.sleep(1)
        runs = farm("wait", *ids, "--json").json
        seconds = time.monotonic() - began
        time.sleep(2)
        print(f"{sum(run['status'] == 'built' for run in runs)} of {count} built in {seconds:.0f} s")
        print(f"submitted in {submitted:.0f} s; at most {most} running at once")
        print(f"left behind: {len(farm.containers())} containers, {len(processes_of(farm))} processes")
        print(f"cost ${sum(run['cost_usd'] for run in runs):.4f}; the model's own ledger ${model.ledger_usd:.4f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
