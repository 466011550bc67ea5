"""Commands for tuning a harness."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options
from farm.errors import BadInput

commands = typer.Typer()
Budget = Annotated[float, typer.Option(metavar="USD", help="The most that judging one checkpoint may cost.")]
JUDGING = {"evaluation": "end", "contract": False}


@commands.command()
def compare(
    runs: options.RunNames,
    criteria: Annotated[Path | None, typer.Option(metavar="FILE", help="Judge every run on these criteria.")] = None,
    model: options.Model = None,
    budget: Budget = 20,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Set runs side by side: their settings, results, time and cost."""
    from farm.cli import tuning_views
    from farm.runs import home
    from farm.runs.run import Run
    from farm.tuning.comparison import compare

    found, judges, code = list(map(Run, dict.fromkeys(map(home.find, runs)))), None, 0
    if criteria:
        from farm.cli import briefs, rejudging
        from farm.settings.criteria import read_criteria
        from farm.settings.load import load

        settings = load(set or [], {"model": model, "budget": budget, "checks": True, **JUDGING})
        wanted, sources = read_criteria(criteria), [f"{run.id}@{run.state.result.number}" for run in found]
        judges = rejudging.judge_all({name: briefs.for_eval(name, "", settings, wanted, None) for name in sources})
        code = rejudging.exit_code(judges)
    compared = compare(found, judges)
    print(jsonlib.dumps(compared) if json else tuning_views.comparison(compared))
    raise typer.Exit(code)


@commands.command()
def mark(
    run: options.CheckpointName,
    subject: Annotated[str, typer.Argument(metavar="SUBJECT", help="A criterion's id, or a dimension of the rubric.")],
    should_be: Annotated[str, typer.Argument(metavar="VALUE", help="passed, failed, or a score from 0 to 10.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes into the scored example.")] = "",
    json: options.Json = False,
) -> None:
    """Record that you disagree with a verdict or a score, for `farm calibrate`."""
    from farm.runs.marks import add_mark
    from farm.runs.run import find_checkpoint

    found, checkpoint = find_checkpoint(run)
    if not (verdicts := [verdict for verdict in found.state.verdicts if verdict.checkpoint == checkpoint.number]):
        judged = ", ".join(f"@{verdict.checkpoint}" for verdict in found.state.verdicts) or "none"
        raise BadInput(f"Checkpoint {checkpoint.number} was not judged.", f"Those that were: {judged}.")
    added = add_mark(found, verdicts[-1], subject, should_be, reason)
    if json:
        print(added.model_dump_json())


@commands.command()
def calibrate(
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN", help="Default: all with marks.")] = None,
    examples: Annotated[
        bool, typer.Option("--examples", help="Judge nothing, and print the marks as a file for rubric.examples.")
    ] = False,
    model: options.Model = None,
    budget: Budget = 20,
    set: options.Set = None,
    json: options.Json = False,
) -> None:
    """Judge marked checkpoints again with the current prompts, and report how far the evaluator agrees."""
    from farm.cli import rejudging, tuning_views
    from farm.runs import home
    from farm.runs.run import Run
    from farm.settings.load import load
    from farm.tuning import calibration

    folders = dict.fromkeys(map(home.find, runs)) if runs else home.folders()
    if not (cases := calibration.cases([Run(folder) for folder in folders if (folder / "marks.jsonl").exists()])):
        raise BadInput("No verdict is marked.", "Mark one that you disagree with: farm mark RUN C3 failed")
    if examples:
        texts = [text for case in cases for text in case.examples()]
        print(jsonlib.dumps(texts) if json else "\n".join(f"- {text}" for text in texts))
        return
    settings = load(set or [], {"model": model, "budget": budget, **JUDGING})
    judges = rejudging.judge_all({f"{case.run.id}/{case.verdict.step}": case.submission(settings) for case in cases})
    measured = calibration.measure(list(zip(cases, judges, strict=True)))
    print(jsonlib.dumps(measured) if json else tuning_views.calibration(measured))
    raise typer.Exit(rejudging.exit_code(judges))
