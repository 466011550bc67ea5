"""Runs a folder of checks in parallel lanes, and prints their results."""

import gc
import json
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from sandbox.checks.remote_lane import RemoteLane, lanes_for
from sandbox.checks.source import Suite
from sandbox.checks.worker import Worker
from sandbox.harness.lane import Lane
from sandbox.harness.processes import StepFailed
from sandbox.protocol import CHECKS, EVIDENCE, CheckJob, CheckReport, CheckResult, receive, send

# No configuration, conftest or plugin from outside can change how checks are run.
PYTEST = (
    *("-c", os.devnull, "--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider", "--tb=no"),
    *("-p", "pytest_playwright.pytest_playwright", "-p", "pytest_timeout"),
    *("-o", "enable_assertion_pass_hook=true", "-o", "python_files=test_*.py helpers.py", "-W", "ignore"),
)


def work(
    job: CheckJob, suite: Suite, files: list[str], lane: Callable[[int], Lane | RemoteLane], number: int, results: Path
) -> None:
    with (results / f"{os.getpid()}.out").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.chdir(tempfile.mkdtemp())
    running = lane(number)
    try:
        arguments = [*PYTEST, "-p", "sandbox.harness.fixtures", f"--rootdir={suite.folder}", *files]
        code = pytest.main(arguments, plugins=[Worker(job, suite, running, results, takes_longest=number > 0)])
    finally:
        if isinstance(running, Lane):
            running.close()
        elif running.number == 0:  # the evaluator's browser is on this one
            with suppress(StepFailed):
                running.reset()
    raise SystemExit(code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED))


def run(job: CheckJob, lane: Callable[[int], Lane | RemoteLane] = RemoteLane) -> CheckReport:
    suite, results, files, due = Suite(Path(CHECKS)), [], [], 0
    for file_name, file in suite.files.items():
        names = [f"{file_name}::{check}" for check in file.checks] or [f"{file_name}::"]
        if problem := file.problem or suite.helpers.problem:
            results += [CheckResult(name, suite.digest(name), "invalid", problem) for name in names]
        else:
            files.append(str(suite.folder / file_name))
            wanted = [
                name for name in names if not job.only or any(part.partition("[")[0] in name for part in job.only)
            ]
            due += sum(suite.digest(name) not in job.settled for name in wanted)
    if not files:
        return CheckReport(results)
    Path(EVIDENCE).mkdir(exist_ok=True)
    gc.freeze()  # forked workers share the imports, which their collectors would copy
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        workers = [
            multiprocessing.get_context("fork").Process(target=work, args=(job, suite, files, lane, number, folder))
            for number in range(lanes_for(due))
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if broken := [worker for worker in workers if worker.exitcode]:
            return CheckReport([], (folder / f"{broken[0].pid}.out").read_text()[-1500:] or "A lane was killed.")
        results += [CheckResult(**json.loads(path.read_text())) for path in folder.glob("*.json")]
    return CheckReport(sorted(results, key=lambda result: result.name))


if __name__ == "__main__":
    send(run(CheckJob(**receive())))
