"""`checks` for the evaluator and `app qa` for the generator: run checks once, and print what matters."""

import sys
import textwrap
from pathlib import Path

from sandbox.checks.runner import run
from sandbox.harness.lane import Lane
from sandbox.harness.local import template_database
from sandbox.harness.manifest import Manifest
from sandbox.harness.processes import StepFailed
from sandbox.protocol import APP, DATABASE_URL, EVIDENCE, CheckJob, CheckReport


def job(names: list[str]) -> CheckJob:
    return CheckJob(only=names, confirm=False)


def show(report: CheckReport) -> int:
    if report.error:
        print(f"The checks could not be run:\n{report.error}")
        return 2
    failures = [result for result in report.results if result.status != "passed"]
    for result in failures:
        print(f"{result.status.upper()} {result.name}\n{textwrap.indent(result.detail, '  ')}")
        if result.evidence:
            print("  evidence:", *(f"{EVIDENCE}/{name}" for name in result.evidence))
    print(f"{len(report.results) - len(failures)} of {len(report.results)} checks passed")
    return int(bool(failures) or not report.results)


def run_on_working_tree(names: list[str]) -> int:
    root = Path(APP)
    try:
        template = template_database(root, DATABASE_URL)
    except StepFailed as error:
        print(error)
        return 1
    return show(run(job(names), lambda number: Lane(root, Manifest.read(root), template, number)))


if __name__ == "__main__":
    sys.exit(show(run(job(sys.argv[1:]))))
