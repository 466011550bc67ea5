"""One round of judging: stage a checkpoint, run the kept checks, let the evaluator work, run its checks."""

import shutil

from farm.agents.prompting import file_tree, render
from farm.assets import File, Files
from farm.judging.changes import changes
from farm.judging.evaluator import Evaluator, evaluator
from farm.judging.retirement import without_checks
from farm.judging.runner import Runner, keep, runner
from farm.judging.stage import Stage, stage
from farm.judging.verdict import Evidence, subject
from farm.runs.events import Checkpoint
from farm.runs.results import Verdict
from farm.site import Site


async def judge(site: Site, step: str, checkpoint: Checkpoint, scope: str) -> Verdict:
    """`scope` names the sprint or feature that is judged, while more of them are to come."""
    run = site.run
    kept_checks = next((len(verdict.checks) for verdict in reversed(run.state.verdicts) if verdict.checks), 0)
    async with stage(site, checkpoint, kept_checks) as app:
        if failed := app.startup.failed_step:
            reason = f"The app did not come up from a clean checkout: `{failed}` failed."
            return Verdict(step=step, checkpoint=checkpoint.number, outcome="failed", reason=reason, stage=app.startup)
        if run.settings.evaluation == "off":
            reason = "The app comes up from a clean checkout. It was not evaluated."
            return Verdict(step=step, checkpoint=checkpoint.number, outcome="passed", reason=reason)
        return await Round(site, step, app, scope).play()


class Round:
    def __init__(self, site: Site, step: str, app: Stage, scope: str) -> None:
        self.site, self.run, self.step, self.app, self.scope = site, site.run, step, app, scope
        self.previous = next((verdict for verdict in reversed(self.run.state.verdicts) if verdict.findings), None)
        self.evidence = Evidence(
            self.run.state.criteria, self.run.settings.rubric, self.previous.defects if self.previous else []
        )
        self.folder = self.run.evidence(step)
        kept = self.run.checks(self.previous) if self.run.settings.checks else {}
        self.files: Files = without_checks(kept, {entry.id for entry in self.run.state.retired})
        self.audit: list[str] = []
        self.surveyed: Files = {}

    async def play(self) -> Verdict:
        shutil.rmtree(self.folder, ignore_errors=True)  # what an interrupted attempt left
        replay = self.run.brief.replay
        proven = [*(self.previous.proven if self.previous else []), *(replay.proven if replay else [])]
        async with runner(self.site, self.app, self.folder, proven) as checker:
            self.evidence.kept = self.evidence.checks = await checker.run(self.files)
            async with evaluator(self.site, self.step, self.app, self.files) as agent:
                if self.run.settings.audit:
                    self.audit, self.surveyed = await agent.survey()
                    keep(self.folder, self.surveyed)
                await self._hear(agent, checker)
        await self._try_rewrites_on_the_old_version()
        keep(self.folder / "checks", self.files)
        verdict = self.evidence.verdict(self.step, self.app.checkpoint.number)
        return verdict.model_copy(update={"audit": self.audit, "screenshots": sorted(self.surveyed)})

    async def _hear(self, agent: Evaluator, checker: Runner) -> None:
        """The evaluator is asked again once; and once more only if a check then flips for the first time."""
        evidence, prompt = self.evidence, await self._opening(agent)
        for asked in range(3):
            evidence.sent_back |= self._flipping()
            await agent.ask(prompt)
            self.files, screenshots = await agent.checks(), await agent.screenshots("shot-*.png")
            keep(self.folder, screenshots)
            evidence.report, evidence.screenshots = agent.report, set(screenshots)
            evidence.checks = await checker.run(self.files)
            problems = list(evidence.problems())
            if not problems or (asked and self._flipping() <= evidence.sent_back):
                return
            self.run.notice("asked-again", f"The evaluator is asked again: {problems[0].splitlines()[0][:200]}")
            prompt = render("judge-again", self.run, problems=problems[:80])

    def _flipping(self) -> set[str]:
        return {check.name for check in self.evidence.checks if check.status == "flaky"}

    async def _opening(self, agent: Evaluator) -> str:
        evidence, checkpoints = self.evidence, self.run.state.checkpoints
        survey = {"audit": self.audit, "pictures": sorted(self.surveyed)}
        if not self.run.settings.checks:
            return render("critique", self.run, survey=survey, map=await agent.map_app())
        before = checkpoints[self.previous.checkpoint].tree if self.previous else None
        judged = {finding.criterion.id for finding in self.previous.findings} if self.previous else set()
        return render(
            "judge",
            self.run,
            survey=survey,
            scope=self.scope,
            new=[criterion.id for criterion in evidence.criteria if criterion.id not in judged],
            files=file_tree(list(self.app.source)),
            map=await agent.map_app(),
            previous=self.previous,
            diff=changes(self.run.objects, before, self.app.checkpoint.tree) if before else "",
            kept=evidence.kept,
            helpers=self.files.get("helpers.py", File(b"")).content.decode(errors="replace"),
            uncovered=[c.id for c in evidence.criteria if not c.taste and evidence.status(c.id) == "unchecked"],
        )

    async def _try_rewrites_on_the_old_version(self) -> None:
        """A mended check still tells the old version from the new. One that was merely weakened passes on both."""
        evidence, unchanged = self.evidence, {check.digest for check in self.evidence.kept}
        evidence.weakened = evidence.rewritten()
        names = [c.name for c in evidence.checks if subject(c) in evidence.weakened and c.digest not in unchanged]
        if names and self.previous:
            async with stage(self.site, self.run.state.checkpoints[self.previous.checkpoint]) as old:
                if not old.startup.failed_step:
                    async with runner(self.site, old) as checker:
                        results = await checker.run(self.files, only=names)
                    evidence.weakened -= {subject(c) for c in results if c.status == "failed" and c.name in names}
