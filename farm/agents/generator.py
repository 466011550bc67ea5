"""The generator builds and repairs the app in one continuing conversation, with checkpoints as it goes."""

import asyncio
from contextlib import suppress

from farm.agents.conversation import CARRY_ON, Conversation, HistoryRejected, new_session
from farm.agents.prompting import file_tree, render
from farm.agents.workspace import Workspace
from farm.assets import read_folder
from farm.containers.box import Box
from farm.errors import BudgetSpent, FarmError
from farm.gateway.caller import Caller
from farm.gateway.messages import Json, latest_results
from farm.runs.results import Built, Contract, Spec, Verdict
from farm.runs.run import Run
from sandbox.protocol import CHECKS

TOOLS = ["Bash", "Read", "Write", "Edit"]
FIRST_BUILD_SHARE = 0.6
NEW_CONVERSATIONS = 2


def held_back(run: Run) -> float:
    """What the generator may not spend, so that whatever it builds can still be judged."""
    budget = run.state.budget
    return 0 if run.settings.evaluation == "off" else min(max(budget / 10, 5), budget / 2)


class Generator:
    """The generator's work in one step: the first build, or a repair after `verdict`."""

    def __init__(
        self, workspace: Workspace, step: str, spec: Spec | None, contract: Contract, verdict: Verdict | None
    ) -> None:
        self.workspace, self.site, self.run = workspace, workspace.site, workspace.run
        self.step, self.spec, self.contract, self.verdict = step, spec, contract, verdict
        self.start = next(c for c in reversed(self.run.state.checkpoints) if c.step != step)
        self.caller = Caller(
            "generator", step, self.site.gateway.recording("generator"), held_back(self.run), hold=self._hold
        )
        self.conversation: Conversation | None = None
        self.warned = False

    async def build(self) -> Built:
        latest = self.workspace.latest
        if latest.step == self.step and latest.closing:
            return self._built()
        box = await self.workspace.serve()
        if judged := [verdict for verdict in self.run.state.verdicts if verdict.checks]:
            await box.put(CHECKS, read_folder(self.run.evidence(judged[-1].step) / "checks"), replace=True)
        try:
            await self._work(box)
        except (FarmError, asyncio.CancelledError) as error:
            with suppress(FarmError):
                await self._save()
            if isinstance(error, BudgetSpent) and self._built().changed:
                return self._built(cut_short=True)
            raise
        return self._built()

    async def _work(self, box: Box) -> None:
        latest = self.workspace.latest
        self.caller.turn = latest.turn if latest.step == self.step else 0
        self._converse(box, latest.session)
        await self._ask(box, CARRY_ON if self.caller.turn else self._task(opening=not latest.session))
        await self._save(closing=True)
        if not self._built().changed:
            await self._ask(box, render("no-change", self.run))
            await self._save(closing=True)

    async def _ask(self, box: Box, prompt: str) -> None:
        for remaining in range(NEW_CONVERSATIONS, -1, -1):
            assert self.conversation
            try:
                await self.conversation.ask(prompt)
                return
            except HistoryRejected as error:
                if not remaining:
                    raise
                self.run.notice("handoff", f"{error} A new conversation goes on from a handoff.")
                await self._save()
                self._converse(box, "")
                prompt = self._task(opening=True)

    def _converse(self, box: Box, session: str) -> None:
        system = render("generator", self.run)
        self.conversation = Conversation(
            self.site,
            box,
            self.caller,
            system,
            TOOLS,
            "dev",
            session=session or new_session(),
            has_history=bool(session),
        )

    def _task(self, opening: bool) -> str:
        parts = []
        if opening:
            checkpoints = self.run.state.checkpoints
            guide = self.run.objects.read(checkpoints[-1].tree, "AGENTS.md").get("AGENTS.md")
            parts.append(
                render(
                    "build",
                    self.run,
                    spec=self.spec,
                    criteria=self.contract.criteria,
                    guide=guide.content.decode(errors="replace")[:20_000] if guide else "",
                    files=file_tree(list(self.run.objects.listing(checkpoints[-1].tree))),
                    begun=any(checkpoint.turn for checkpoint in checkpoints),
                    commits=[c.message.splitlines()[0] for c in checkpoints if c.message.strip()][-60:],
                )
            )
        if self.verdict:
            builds = [result for result in self.run.state.results.values() if isinstance(result, Built)]
            parts.append(
                render("repair", self.run, verdict=self.verdict, cut_short=bool(builds) and builds[-1].cut_short)
            )
        return "\n\n".join(parts)

    async def _hold(self, request: Json) -> None:
        """The agent is waiting for the model, with every tool finished: the one moment when nothing is writing."""
        state, turn = self.run.state, self.caller.turn
        ceiling = state.budget - self.caller.held_back
        wrap_up_at = ceiling * 0.85 if self.verdict else min(ceiling * 0.85, state.budget * FIRST_BUILD_SHARE)
        if state.committed_usd >= wrap_up_at and not self.warned and self.conversation:
            self.warned = True
            self.conversation.tell(render("wrap-up", self.run))
            self.run.notice("wrap-up", "The generator is told to wrap up, to keep within the budget.")
        if awaited := [str(result.get("tool_use_id")) for result in latest_results(request)]:
            try:
                if await self.workspace.is_due() and self.conversation:
                    await self.workspace.checkpoint(self.step, self.conversation.session, turn, awaited=awaited)
            except FarmError as error:
                self.run.notice("checkpoint", f"A checkpoint failed, and the next turn will try again: {error}")

    async def _save(self, closing: bool = False) -> None:
        if self.conversation and self.conversation.has_history | bool(self.caller.turn):
            await self.workspace.checkpoint(self.step, self.conversation.session, self.caller.turn, closing)

    def _built(self, cut_short: bool = False) -> Built:
        latest = self.workspace.latest
        return Built(checkpoint=latest.number, changed=latest.tree != self.start.tree, cut_short=cut_short)
