"""`ls` and `show`. Nothing here is slow to import."""

import json
import signal
import sys
from datetime import datetime

from farm.cli import views
from farm.cli.table import table
from farm.errors import FarmError
from farm.runs import home
from farm.text import duration, one_line, printable


def end_with_the_reader() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def ls(as_json: bool) -> None:
    end_with_the_reader()
    runs = []
    for folder in home.folders():
        try:
            runs.append(home.listed(folder))
        except (FarmError, OSError) as error:
            print(printable(f"farm: {error}"), file=sys.stderr)
    runs.sort(key=lambda run: run["created"])
    if as_json:
        return print(json.dumps(runs))
    rows = [
        [
            *(run["id"], run["name"] or "-", run["status"], run["phase"] or "-"),
            f"{datetime.fromisoformat(run['created']).astimezone():%Y-%m-%d %H:%M}",
            *(duration(run["seconds"]), f"${run['cost_usd']:.2f}", one_line(run["prompt"], 50)),
        ]
        for run in runs
    ]
    return print(table([["ID", "NAME", "STATUS", "PHASE", "STARTED", "TIME", "COST", "PROMPT"], *rows], right=(5, 6)))


def show(run: str, as_json: bool) -> None:
    end_with_the_reader()
    found = home.details(home.find(run))
    print(json.dumps(found) if as_json else views.details(found))
