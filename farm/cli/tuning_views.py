"""Comparisons and calibrations as text."""

from collections.abc import Callable
from typing import Any

from farm.cli.table import table
from farm.text import duration, one_line

FORMATS: dict[str, Callable[[float], str]] = {
    "passed": "{:.3g}".format,
    "score": "{:.1f}".format,
    "seconds": duration,
    "cost_usd": "${:.2f}".format,
}


def shown(value: object) -> str:
    return "-" if value is None else one_line(str(value), 28)


def comparison(compared: dict[str, Any]) -> str:
    runs = compared["runs"]
    phases = [{phase["name"]: phase for phase in run["phases"]} | {"total": run} for run in runs]
    rows: list[list[object]] = [["", *(run["name"] or run["id"] for run in runs)]]
    rows += [[key, *(shown(run["settings"][key]) for run in runs)] for key in runs[0]["settings"]]
    rows += [["status", *(run["status"] for run in runs)]]
    rows += [["criteria passed", *(f"{shown(run['passed'])} of {run['criteria']}" for run in runs)]]
    for name in dict.fromkeys(name for run in runs for name in run["scores"]):
        rows.append([name, *(shown(run["scores"].get(name)) for run in runs)])
    rows += [["weighted score", *(shown(run["score"]) for run in runs)]]
    for name in sorted(dict.fromkeys(name for own in phases for name in own), key=lambda name: name == "total"):
        found = [own.get(name) for own in phases]
        rows.append([name, *(f"{duration(p['seconds'])} ${p['cost_usd']:.2f}" if p else "-" for p in found)])
    return table(rows) + (f"\n\n{groups(compared['groups'])}" if compared["groups"] else "")


def groups(summaries: list[dict[str, Any]]) -> str:
    def spread(figures: dict[str, float] | None, show: Callable[[float], str]) -> str:
        return f"{show(figures['mean'])} ({show(figures['min'])} to {show(figures['max'])})" if figures else "-"

    rows: list[list[object]] = [["RUNS", "PASSED", "SCORE", "TIME", "COST", "SETTINGS"]]
    for group in summaries:
        settings = " ".join(f"{key}={shown(value)}" for key, value in group["settings"].items())
        rows.append([group["count"], *(spread(group[name], show) for name, show in FORMATS.items()), settings])
    return table(rows)


def calibration(measured: dict[str, Any]) -> str:
    columns = ("run", "phase", "subject", "before", "marked", "now", "outcome")
    rows = [[name.upper() for name in columns], *([shown(row[name]) for name in columns] for row in measured["marks"])]
    return (
        f"{table(rows)}\n\nAgrees with {measured['agreed']} of {len(measured['marks'])} marks. Missed defects: "
        f"{measured['missed_defects']}. False alarms: {measured['false_alarms']}. Cost: ${measured['cost_usd']:.2f}."
    )
