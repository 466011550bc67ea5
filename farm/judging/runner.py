"""Runs checks against a stage, in a container that no agent has been in."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from farm.agents.conversation import as_error
from farm.assets import Files
from farm.containers.box import Box
from farm.errors import FarmError
from farm.judging.stage import Stage
from farm.site import Site
from sandbox.protocol import CHECKS, EVIDENCE, CheckJob, CheckReport, CheckResult

CHECK_FILES = ("test_*.py", "helpers.py")


def keep(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        (folder / name).write_bytes(file.content)


class Runner:
    """Remembers its results, so that a check which has not changed is not run twice on one checkpoint."""

    def __init__(self, site: Site, stage: Stage, box: Box, evidence: Path | None, proven: Iterable[str]) -> None:
        self.site, self.stage, self.box, self.evidence, self.proven = site, stage, box, evidence, list(proven)
        self.known: dict[str, CheckResult] = {}
        self.suspect: set[str] = set()
        verdicts = site.run.state.verdicts
        self.seconds = {check.name: check.seconds for verdict in verdicts for check in verdict.checks}

    async def run(self, checks: Files, only: Sequence[str] = ()) -> list[CheckResult]:
        if not checks:
            return []
        self.site.gateway.app.fault = None
        await self.box.put(CHECKS, checks, replace=True)
        job = CheckJob(list(only), list(self.known), self.proven, sorted(self.suspect), self.seconds)
        report = await self.box.call("checks.runner", CheckReport, job, seconds=3600)
        await self._rule_out_our_own_faults(report)
        if self.evidence:
            keep(self.evidence, await self.box.get(EVIDENCE, "*.jpg", "*.zip", "*.log", take=True))
        results = [self.known.get(result.digest, result) for result in report.results]
        self.suspect |= {result.name for result in results if result.status == "flaky"}
        self.known |= {result.digest: result for result in results if result.status != "flaky"}
        return [replace(result, detail=result.detail[:2000]) for result in results]

    async def _rule_out_our_own_faults(self, report: CheckReport) -> None:
        """A check that failed for want of budget, a provider, memory or a stage says nothing about the app."""
        if report.error or any(result.status in ("failed", "flaky") for result in report.results):
            await self.site.raise_if_out_of_memory(self.stage.box, "the app was being checked")
            await self.site.raise_if_out_of_memory(self.box, "checks were running")
            if (fault := self.site.gateway.app.fault) and fault.kind not in ("request", "unrecorded"):
                raise as_error(fault, self.site)
        if report.error:
            raise FarmError(f"The checks could not be run: {report.error}")


@asynccontextmanager
async def runner(
    site: Site, stage: Stage, evidence: Path | None = None, proven: Iterable[str] = ()
) -> AsyncIterator[Runner]:
    async with site.box("evaluator", "runner", beside=stage.box) as box:
        yield Runner(site, stage, box, evidence, proven)
