"""Runs side by side."""

import json
from collections import defaultdict
from statistics import mean
from typing import Any

from farm.runs.results import Verdict
from farm.runs.run import Run
from farm.settings.load import flatten
from farm.settings.model import LOCAL

MEASURES = ("passed", "score", "seconds", "cost_usd")


def settings_of(run: Run) -> dict[str, Any]:
    return dict(flatten(run.settings.model_dump(mode="json", exclude=set(LOCAL)) | {"budget": run.state.budget}))


def column(run: Run, verdict: Verdict | None, differing: list[str]) -> dict[str, Any]:
    summary, settings = run.summary(), settings_of(run)
    return {key: summary[key] for key in ("id", "name", "status", "seconds", "cost_usd", "phases")} | {
        "settings": {key: settings.get(key) for key in differing},
        "passed": sum(finding.status == "passed" for finding in verdict.findings) if verdict else None,
        "criteria": len(run.state.criteria),
        "score": round(verdict.score, 2) if verdict and verdict.scores else None,
        "scores": {score.dimension: score.score for score in verdict.scores} if verdict else {},
    }


def compare(runs: list[Run], judges: list[Run] | None) -> dict[str, Any]:
    """With `judges`, each run is measured by the evaluation at its place in that list, and not by its own verdict."""
    every = list(map(settings_of, runs))
    keys = dict.fromkeys(key for settings in every for key in settings)
    differing = [key for key in keys if any(settings.get(key) != every[0].get(key) for settings in every)]
    if not judges:
        return {"runs": [column(run, run.state.best, differing) for run in runs], "groups": []}
    columns = [
        column(run, judge.state.best if judge.state.status in ("passed", "failed") else None, differing)
        | {"criteria": len(judge.state.criteria), "judged_by": judge.id}
        for run, judge in zip(runs, judges, strict=True)
    ]
    groups = defaultdict(list)
    for entry in columns:
        groups[json.dumps(entry["settings"])].append(entry)
    return {"runs": columns, "groups": list(map(summarise, groups.values()))}


def summarise(members: list[dict[str, Any]]) -> dict[str, Any]:
    group = {"settings": members[0]["settings"], "runs": [entry["id"] for entry in members], "count": len(members)}
    for measure in MEASURES:
        values = [entry[measure] for entry in members if entry[measure] is not None]
        group[measure] = {"mean": round(mean(values), 4), "min": min(values), "max": max(values)} if values else None
    return group
