"""A run as text, made from its JSON. Nothing here is slow to import, since `farm show` needs only this."""

import textwrap
from typing import Any

from farm.cli.table import table
from farm.text import duration, one_line, printable

Json = dict[str, Any]
SUMMED = ("seconds", "cost_usd", "recorded_usd", "calls", "input_tokens", "output_tokens")
TOLD_AT_THE_END = ("refused", "left-out", "unread", "delivered")


def phases(run: Json) -> str:
    total: Json = {"name": "total", "role": "", **{key: sum(phase[key] for phase in run["phases"]) for key in SUMMED}}
    costs = {"COST": "cost_usd"} | ({"AS RECORDED": "recorded_usd"} if run["replay_of"] else {})
    rows: list[list[object]] = [["PHASE", "ROLE", "TIME", "CALLS", "TOKENS IN", "OUT", *costs]]
    for phase in (*run["phases"], total):
        row = [phase["name"], phase["role"], duration(phase["seconds"]), phase["calls"]]
        row += [f"{phase[key]:,}" for key in ("input_tokens", "output_tokens")]
        rows.append(row + [f"${phase[key]:.2f}" for key in costs.values()])
    text = table(rows, right=range(2, 8))
    if run["unsettled_usd"] > 0.005 and run["status"] != "running":
        text += f"\nCalls that did not finish may have cost up to ${run['unsettled_usd']:.2f} more."
    return text


def verdict_text(verdict: Json, everything: bool) -> str:
    """Without `everything`, only what did not plainly pass."""
    step, log = verdict["stage"]["failed_step"], verdict["stage"]["log"]
    lines = [f"`{step}` failed on the stage:\n{log[-2000:]}"] if step else []

    def entry(head: str, detail: str) -> None:
        lines.append(one_line(head, 200))
        if everything and detail:
            lines.append(textwrap.indent(detail, " " * 6))

    for finding in verdict["findings"]:
        criterion, amended = finding["criterion"], finding["amended"]
        if everything or finding["status"] != "passed" or amended:
            status = ("passed, amended" if amended else finding["status"]) + ("" if criterion["must"] else " (should)")
            entry(f"{criterion['id']} {status}: {criterion['text']}", amended or finding["detail"])
    for defect in verdict["defects"]:
        if everything or defect["status"] != "fixed":
            entry("{id} {status} ({severity}): {title}".format_map(defect), defect["detail"])
    if scores := ", ".join(map("{dimension} {score}/10".format_map, verdict["scores"])):
        lines.append(f"The evaluator's opinion: {scores}")
    return "\n".join(lines)


def ending(run: Json, everything: bool = False) -> str:
    told = [notice["text"] for notice in run["notices"] if notice["topic"] in TOLD_AT_THE_END]
    retired = [one_line("{id} retired: {text} ({reason})".format_map(entry), 300) for entry in run["retired"]]
    status = f"{run['name'] or run['id']} {run['status']}: {run['reason'] or run['phase'] or ''}\n{run['hint']}"
    verdict = verdict_text(run["verdict"], everything) if run["verdict"] else ""
    parts = [phases(run), run["note"], "\n".join(told + retired), verdict, status.strip()]
    return printable("\n" + "\n\n".join(filter(None, parts)))


def details(run: Json) -> str:
    facts = {
        "run": run["id"],
        "prompt": one_line(run["prompt"], 200),
        "recipe": f"{run['recipe']} on {run['model']}, with a budget of ${run['budget_usd']:g}",
        "folder": run["folder"],
        "evidence": run["evidence"],
    }
    checkpoints = [
        [
            *(f"@{c['number']}", c["phase"], c["tree"][:10]),
            *("result" if run["result"] == c["number"] else "", one_line(c["subject"], 80)),
        ]
        for c in run["checkpoints"]
    ]
    head = table([(name, value) for name, value in facts.items() if value is not None])
    return f"{head}\n\n{table(checkpoints)}\n{ending(run, everything=True)}"
