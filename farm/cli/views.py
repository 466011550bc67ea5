"""A run as text and as JSON."""

import json
import textwrap

from farm.cli.table import table
from farm.runs.results import Verdict
from farm.runs.run import Run
from farm.runs.state import Phase
from farm.settings.model import Settings
from farm.text import duration, one_line, printable

SUMMED = ("seconds", "cost_usd", "recorded_usd", "calls", "input_tokens", "output_tokens")


def print_settings(settings: Settings, as_json: bool) -> None:
    """As lines that a farm.toml or a recipe could hold."""
    from farm.agents.prompting import validate_prompts  # slow to import, and `show` has no use for them
    from farm.settings.load import flatten

    validate_prompts(settings.prompts)
    resolved = settings.model_dump(mode="json")
    lines = [
        f"# {key} is not set" if value is None else f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in flatten(resolved)
    ]
    print(json.dumps(resolved) if as_json else "\n".join(lines))


def phases(run: Run) -> str:
    listed, replay = list(run.state.phases.values()), bool(run.brief.replay)
    total = Phase("total", "", *(sum(getattr(phase, field) for phase in listed) for field in SUMMED))
    rows: list[list[object]] = [
        ["PHASE", "ROLE", "TIME", "CALLS", "TOKENS IN", "OUT", "COST", *["AS RECORDED"] * replay]
    ]
    for phase in (*listed, total):
        figures = [duration(phase.seconds), phase.calls, f"{phase.input_tokens:,}", f"{phase.output_tokens:,}"]
        rows.append(
            [phase.name, phase.role, *figures, f"${phase.cost_usd:.2f}", *[f"${phase.recorded_usd:.2f}"] * replay]
        )
    unsettled = f"\nCalls that did not finish may have cost up to ${run.state.unsettled_usd:.2f} more."
    return table(rows, right=range(2, 8)) + unsettled * (
        run.state.unsettled_usd > 0.005 and run.state.status != "running"
    )


def verdict_text(verdict: Verdict, everything: bool) -> str:
    """Without `everything`, only what did not plainly pass."""
    lines = [f"`{verdict.stage.failed_step}` failed on the stage:\n{verdict.stage.log[-2000:]}"] * bool(
        verdict.stage.failed_step
    )

    def entry(head: str, detail: str) -> None:
        lines.append(one_line(head, 200))
        if everything and detail:
            lines.append(textwrap.indent(detail, " " * 6))

    for finding in verdict.findings:
        if everything or finding.status != "passed" or finding.amended:
            criterion = finding.criterion
            status = "passed, amended" if finding.amended else finding.status
            entry(
                f"{criterion.id} {status}{'' if criterion.must else ' (should)'}: {criterion.text}",
                finding.amended or finding.detail,
            )
    for defect in verdict.defects:
        if everything or defect.status != "fixed":
            entry(f"{defect.id} {defect.status} ({defect.severity}): {defect.title}", defect.detail)
    if verdict.scores:
        lines.append("The evaluator's opinion: " + ", ".join(f"{s.dimension} {s.score}/10" for s in verdict.scores))
    return "\n".join(lines)


def ending(run: Run, everything: bool = False) -> str:
    summary, best = run.summary(), run.state.best
    refusals = [
        notice.text for notice in run.state.notices if notice.topic in ("refused", "left-out", "unread", "delivered")
    ]
    retired = [one_line(f"{entry.id} retired: {entry.text} ({entry.reason})", 300) for entry in run.state.retired]
    reason = summary["reason"] or summary["phase"] or ""
    status = f"{run.brief.name or run.id} {summary['status']}: {reason}\n{summary['hint']}"
    parts = [
        phases(run),
        run.brief.note,
        "\n".join(refusals + retired),
        verdict_text(best, everything) if best else "",
        status.strip(),
    ]
    return printable("\n" + "\n\n".join(filter(None, parts)))


def details(run: Run) -> str:
    best = run.state.best
    facts: list[list[object]] = [
        ["run", run.id],
        ["prompt", one_line(run.brief.prompt, 200)],
        ["recipe", f"{run.settings.recipe} on {run.settings.model}, with a budget of ${run.state.budget:g}"],
        ["folder", run.folder],
        *([["evidence", run.evidence(best.step)]] if best and best.findings else []),
    ]
    checkpoints = [
        [
            f"@{c.number}",
            c.step,
            c.tree[:10],
            "result" if best and best.checkpoint == c.number else "",
            one_line(c.message.partition("\n")[0], 80),
        ]
        for c in run.state.checkpoints
    ]
    return f"{table(facts)}\n\n{table(checkpoints)}\n{ending(run, everything=True)}"
