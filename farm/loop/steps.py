"""The loop's steps, as the settings' switches shape them. A step that runs finds all before it in the run's state."""

import itertools
from functools import partial
from typing import Any

from farm.agents import planner
from farm.agents.generator import Generator
from farm.agents.prompting import render
from farm.agents.workspace import Workspace
from farm.assets import File
from farm.errors import FarmError, Stopped
from farm.handoff.proof import prove
from farm.judging import contract as contracts
from farm.judging.negotiation import review
from farm.judging.round import judge
from farm.loop.parts import Part, parts_of
from farm.loop.stepper import Stepper
from farm.runs.results import Built, Contract, Criterion, Proof, Review, Slice, Spec, Verdict
from farm.text import read_text
from sandbox.protocol import APP

EDITABLE_SPEC = "spec.md"


class Steps:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.site, self.run = workspace, workspace.site, workspace.run
        self.brief, self.settings, self.stepper = self.run.brief, self.run.settings, Stepper(workspace)

    @property
    def best(self) -> Verdict:
        assert self.run.state.best
        return self.run.state.best

    async def plan(self) -> None:
        if self.brief.spec and self.brief.start == "continue":
            self.stepper.record("plan", lambda: Spec(text=self.brief.spec, path=""))
        elif self.brief.spec:
            await self.stepper.do("plan", "planner", partial(planner.adopt, self.workspace, text=self.brief.spec))
        elif self.settings.planner:
            spec = await self.stepper.do("plan", "planner", partial(planner.plan, self.workspace))
            if self.settings.stop_after == "plan" and "spec" not in self.run.state.results:
                await self._let_the_user_edit(spec)

    async def _let_the_user_edit(self, spec: Spec) -> None:
        path = self.run.folder / EDITABLE_SPEC
        if not (text := read_text(path).strip() if path.exists() else ""):
            path.write_text(f"{spec.text}\n", "utf-8")
            raise Stopped("The spec is ready for you to edit.", f"Edit {path}, then: farm resume {self.run.id}")
        await self.stepper.do("spec", "planner", partial(planner.adopt, self.workspace, text=text))

    async def parts(self) -> list[Part]:
        if self.settings.slices == "none":
            return [Part()]
        listed = await self.stepper.do(f"{self.settings.slices}s", "planner", partial(planner.divide, self.workspace))
        return parts_of(listed, self.settings)

    async def contract(self, part: Part) -> None:
        """The user's own criteria join with the last part, since they describe the finished app."""
        name, brief, settings = part.step("contract"), self.brief, self.settings
        checked = settings.evaluation != "off" and settings.checks
        inherited = brief.start == "continue" and bool(brief.kept)
        if checked and settings.contract and not part.slice and not inherited:
            derive = brief.job == "build" or not (brief.criteria or brief.kept)
            await self.stepper.do(name, "evaluator", partial(contracts.draw_up, self.site, derive=derive))
            return
        agreed: list[Criterion] = []
        if checked and settings.contract and part.kind == "sprint" and part.slice:
            agreed = await self._negotiate(part, part.slice)

        def contract() -> Contract:
            users = contracts.given(self.run) if part.is_last else []
            if part.slice:
                texts = (settings.contract and part.slice.criteria) or [part.slice.goal]
            else:
                texts = [] if users or inherited else ["The app does all that the request asks for."]
            own = agreed or contracts.numbered(self.run, "C", contracts.musts(texts * checked))
            return contracts.extended(self.run, own + users)

        self.stepper.record(name, contract)

    async def _negotiate(self, part: Part, sprint: Slice) -> list[Criterion]:
        """At the bound the last proposal stands, with what the evaluator found missing."""
        path, answer = f"docs/contracts/sprint-{part.number}.md", None
        for number in range(1, self.settings.negotiation_rounds + 1):
            await self.stepper.do(
                part.step(f"propose-{number}"), "generator", partial(self._propose, part, path, answer)
            )
            work = partial(review, self.site, sprint=sprint, path=path, earlier=answer)
            answer = await self.stepper.do(part.step(f"review-{number}"), "evaluator", work)
            if answer.agreed:
                break
        assert answer
        return answer.criteria

    async def _propose(self, part: Part, path: str, answer: Review | None, step: str) -> Built:
        if answer:
            text = "# Objections\n\n" + "".join(f"- {objection}\n" for objection in answer.objections)
            await (await self.workspace.box()).put(APP, {path.replace(".md", "-review.md"): File(text.encode())})
        task = render("propose", self.run, part=part, path=path, review=answer)
        return await Generator(self.workspace, step, task, fresh=self.settings.context == "reset").work()

    def must_change(self, part: Part, number: int) -> bool:
        """What a part asks for may be there already, if someone has worked on the app for this same request."""
        return number > 1 or (part.number == 1 and self.brief.start != "continue")

    async def build(self, part: Part, number: int, feedback: Verdict | Proof | None) -> Built:
        options = {
            "fresh": self.settings.context == "reset",
            "first_build": number == 1 and not part.slice and not self.settings.all_rounds,
            "must_change": self.must_change(part, number),
            "decides": self.settings.pivots and isinstance(feedback, Verdict) and bool(feedback.scores),
        }

        async def work(step: str) -> Built:
            return await Generator(self.workspace, step, self._task(part, feedback), **options).work()

        return await self.stepper.do(part.step(f"build-{number}"), "generator", work)

    def _task(self, part: Part, feedback: Verdict | Proof | None) -> str:
        state = self.run.state
        if isinstance(feedback, Proof):
            return render("mend-proof", self.run, failure=feedback.failure)
        if not feedback:
            defects = [d for verdict in state.verdicts[-1:] for d in verdict.defects if d.status == "open"]
            return render("build", self.run, defects=defects, **self._scope(part))
        history = [round(verdict.score, 1) for verdict in state.verdicts if verdict.scores]
        return render("repair", self.run, verdict=feedback, history=history, cut_short=state.all(Built)[-1].cut_short)

    def _scope(self, part: Part) -> dict[str, Any]:
        earlier = self.run.state.all(Contract)[:-1]
        old = earlier[-1].criteria if earlier else self.brief.kept
        return {"part": part, "new": [criterion for criterion in self.run.state.criteria if criterion not in old]}

    async def self_evaluate(self, part: Part) -> Built:
        async def work(step: str) -> Built:
            return await Generator(self.workspace, step, render("self-evaluate", self.run, **self._scope(part))).work()

        return await self.stepper.do(part.step("self-evaluation"), "generator", work)

    async def judge(self, part: Part, number: int, checkpoint: int) -> Verdict:
        """What an evaluator leaves unchecked is not the app's fault: a fresh one tries, and then it is an error."""
        evaluated = self.settings.evaluation != "off"
        scope = "" if part.is_last else part.title
        work = partial(judge, self.site, checkpoint=self.run.state.checkpoints[checkpoint], scope=scope)
        for attempt in itertools.count(1):
            name = part.step(f"{'qa' if evaluated else 'stage'}-{number}" + f"-{attempt}" * (attempt > 1))
            is_new = name not in self.run.state.results
            verdict = await self.stepper.do(name, "evaluator" if evaluated else "stage", work)
            if verdict.outcome != "unchecked":
                break
            if attempt > 1 and is_new:
                raise FarmError(f"Two evaluators in a row did not finish judging the app. {verdict.reason}")
        return verdict

    async def disprove(self, part: Part, verdict: Verdict) -> Proof | None:
        """The proof of a finished app's repository, if it fails."""
        if not (self.settings.proof and part.is_last):
            return None
        name = f"proof-{verdict.step}"
        proof = await self.stepper.do(name, "stage", lambda _: prove(self.site, verdict))
        return proof if proof.failure else None
