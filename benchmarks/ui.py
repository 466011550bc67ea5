"""How soon the dashboard and the command line show a home of many runs, and one long run.

A page counts as shown when it has loaded and Chromium has drawn it. `first` is the first visit to a dashboard that
has read no run yet. The list shows its first hundred runs, after reading and adding up all of them.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from farm.runs.results import Built, Contract, Criterion
from farm.runs.run import Run
from tests.support.cli import Farm
from tests.ui import stories
from tests.ui.browser import chromium, dashboard

ROUNDS, CRITERIA, EVENTS_A_TURN, TURNS_A_CHECKPOINT = 10, 100, 4, 20
DRAWN = "() => new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))"


def long_run(events: int) -> Run:
    story = stories.Story("long", flags={"budget": 1000})
    criteria = [Criterion(id=f"C{n}", text=f"Behaviour {n} works as the spec says.") for n in range(1, CRITERIA + 1)]
    story.begin("contract", "evaluator")
    story.finish(Contract(criteria=criteria))
    for round in range(1, ROUNDS + 1):
        story.begin(f"build-{round}", "generator")
        for turn in range(events // EVENTS_A_TURN // ROUNDS):
            story.turn(
                f"Next is **part {turn}**.", f"cat part_{turn}.py", "a line of output\n" * 60, usd=0.02, seconds=4
            )
            if turn % TURNS_A_CHECKPOINT == 0:
                story.checkpoint({"notes.py": f"part = {round}, {turn}\n" * 200}, f"Add part {turn}")
        story.finish(Built(checkpoint=len(story.run.state.checkpoints) - 1, changed=True))
        stories.judge_notes(story, round, round == ROUNDS, criteria=criteria)
    return story.end("passed", "Every `must` passed.")


def copy(run: Run, times: int) -> None:
    for number in range(times):
        folder = shutil.copytree(run.folder, run.folder.with_name(f"{number:012x}"), copy_function=os.link)
        own = {"id": folder.name, "name": f"notes-{number}"}
        texts = {
            name: json.dumps(json.loads((folder / name).read_text()) | own) for name in ("run.json", "summary.json")
        }
        for name, text in (texts | {"name": own["name"]}).items():
            (folder / name).unlink()
            (folder / name).write_text(text)


def seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def show(page: Page, url: str, selector: str) -> None:
    page.goto(url)
    page.evaluate(DRAWN)
    assert page.evaluate("selector => !!document.querySelector(selector)", selector), f"{url} has no {selector}"


def call(farm: Farm, *arguments: str) -> None:
    assert farm.start(*arguments).wait() == 0  # a wait with a time-out polls, and adds up to 50 ms


def measure(farm: Farm, runs: int, events: int, repeats: int) -> None:
    def row(name: str, work: Callable[[], object], target: str = "") -> None:
        first, *later = (seconds(work) for _ in range(repeats + 1))
        print(f"{name:44}{first:8.2f}{statistics.median(later):8.2f}{target:>8}", flush=True)

    long = long_run(events)
    copy(stories.notes(), runs - 2)
    events, report = len(long.journal.read_bytes().splitlines()), farm.folder / "report.html"
    print(f"{f'seconds, on {os.cpu_count()} cores':44}{'first':>8}{'later':>8}{'target':>8}")
    for command in (["--help"], ["ls"], ["show", "notes"]):
        row(f"farm {command[0]}, with {runs:,} runs", partial(call, farm, *command), "0.3")
    row(f"farm report, of {events:,} events", lambda: farm("report", "long", "-o", report).exited(0))
    with chromium() as browser, dashboard(farm) as url:
        page, run = browser.new_page(), f"{url}runs/{long.id}"
        page.goto(f"{url}static/icon.svg")  # the browser's own start is not the dashboard's
        row(f"the list of {runs:,} runs", partial(show, page, url, ".runs li"), "1")
        row(f"a run of {events:,} events", partial(show, page, f"{run}/overview", "a.plot"), "1")
        row("a page of its conversation", partial(show, page, f"{run}/conversations/build-5/generator/1", ".entry"))
        row(f"its report, of {report.stat().st_size / 1e6:.1f} MB", partial(show, page, report.as_uri(), "a.plot"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3, help="`later` is their median")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        farm = Farm(Path(folder))
        os.environ["FARM_HOME"] = str(farm.home)
        measure(farm, arguments.runs, arguments.events, arguments.repeats)


if __name__ == "__main__":
    main()
