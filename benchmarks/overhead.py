"""What the farm itself adds to a build: time before the model, fixed bytes, the browser tool, the stage, memory."""

import asyncio
import json
import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.scratch import PROGRAMS, scratch_farm, scratch_site
from farm.assets import read_folder, scaffold
from farm.cli.table import table
from farm.containers import engine, images
from farm.judging.stage import stage
from sandbox.protocol import PYTHON
from tests.support import counter, notes
from tests.support.cli import docker
from tests.support.model import Error, say

ROUNDS = 5


def fixed_bytes(request):
    system = [message for message in request.body["messages"] if message["role"] == "system"][:1]
    return len(json.dumps([request.body.get("system"), request.body.get("tools"), system]))


def first_request(farm, model):
    ours, bare = [], []
    for _ in range(ROUNDS):
        began = time.monotonic()
        docker("run", "--rm", "--network", "none", images.tag("sandbox"), "true")
        bare.append((asked := time.monotonic()) - began)
        model.script("planner", lambda _, asked=asked: ours.append(time.monotonic() - asked) or Error(402))
        farm.build().exited(4)
    ours, bare = statistics.median(ours), statistics.median(bare)
    return [["build to its first model request", f"{ours:.2f} s", f"{ours / bare:.1f} times docker run ({bare:.2f} s)"]]


def private_memory(farm, controller):
    """Megabytes by process, with shared pages divided among those that share them."""
    listed = [
        line.split(None, 1) for c in farm.containers() for line in docker("top", c, "-o", "pid,args").splitlines()[1:]
    ]
    apps = r"vite|uvicorn|multiprocessing|make |postgres|chromium|playwright/driver|sandbox\.browser "
    own = [str(controller.pid), *(pid for pid, command in listed if not re.search(apps, command))]
    own += [pid for path in Path(f"/proc/{controller.pid}/task").glob("*/children") for pid in path.read_text().split()]
    kilobytes = 0
    for pid in own:
        with suppress(OSError):  # it has ended
            kilobytes += sum(map(int, re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)))
    return kilobytes / 1024


def whole_build(farm, model):
    megabytes = []
    model.script("planner", say("# Notes"))
    model.script("contract", notes.contract())
    model.script("generator", notes.write_app())
    model.script("generator", lambda _: time.sleep(2) or megabytes.append(private_memory(farm, process)) or say())
    model.script("evaluator", notes.look() + notes.write_checks(), notes.report())
    process = farm.start("build", "A notes app")
    farm.finish(process).exited(0)
    return [["memory besides the app and browser", f"{megabytes[0]:.0f} MB", "controller, links, SDK and CLI"]]


async def in_containers(model):
    async with scratch_site(model, scaffold(True)) as site:
        seconds = []
        for _ in range(ROUNDS):
            began = time.monotonic()
            async with stage(site, site.run.state.checkpoints[0]) as app:
                assert not app.startup.failed_step, app.startup.log
                seconds.append(time.monotonic() - began)
        files = read_folder(counter.SOURCE, "app/")
        async with site.sandbox("tools", files) as box, site.services(box, "app"):
            model.script("app", say())
            await box.run(f"{PYTHON} -", (PROGRAMS / "preset.py").read_bytes())
            clicks = json.loads(await box.run(f"{PYTHON} -", (PROGRAMS / "clicks.py").read_bytes()))
    preset = fixed_bytes(model.seen("app")[-1])
    sizes = {role: fixed_bytes(model.seen(role)[0]) for role in ("planner", "contract", "generator", "evaluator")}
    return [
        ["stage ready", f"{statistics.median(seconds):.2f} s", "the scaffold"],
        *(
            [f"fixed bytes: {role}", size, f"{size / preset:.0%} of the preset's {preset}"]
            for role, size in sizes.items()
        ),
        *(
            [
                f"a click and its page: {tool}",
                f"{its['seconds']:.3f} s",
                "{calls} call(s), {schema} bytes of schema".format(**its),
            ]
            for tool, its in clicks.items()
        ),
    ]


def disk():
    with engine.client() as api:
        layers = {
            (layer["Created"], layer["CreatedBy"]): layer["Size"]
            for k in images.KINDS
            for layer in api.history(images.tag(k))
        }
    return [["both images on disk", f"{sum(layers.values()) / 1e9:.2f} GB", ""]]


def main():
    with scratch_farm() as (farm, model):
        rows = first_request(farm, model) + whole_build(farm, model) + asyncio.run(in_containers(model)) + disk()
    print(table(rows))


if __name__ == "__main__":
    main()
