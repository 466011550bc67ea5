"""The generator does one task a step, in a conversation that goes on from step to step, with checkpoints as it goes."""

import asyncio
from contextlib import suppress

from pydantic import ValidationError

from farm.agents import allowance
from farm.agents.conversation import CARRY_ON, Conversation, HistoryRejected, new_session
from farm.agents.prompting import answer_schema, describe_app, render
from farm.agents.workspace import Workspace
from farm.containers.box import Box
from farm.errors import BudgetSpent, FarmError
from farm.gateway.caller import Caller
from farm.gateway.messages import Json, latest_results
from farm.runs.results import Built, Decision
from sandbox.protocol import CHECKS

TOOLS = ["Bash", "Read", "Write", "Edit"]
NEW_CONVERSATIONS = 2
RESET_AT = 0.6  # of the compaction window, which leaves room to finish and write notes before the CLI compacts


class Generator:
    def __init__(
        self,
        workspace: Workspace,
        step: str,
        task: str,
        *,
        fresh: bool = False,  # in a new conversation
        first_build: bool = False,
        must_change: bool = False,
        decides: bool = False,  # whether to refine or to pivot
    ) -> None:
        self.workspace, self.site, self.run, self.step, self.task = workspace, workspace.site, workspace.run, step, task
        self.fresh, self.first_build, self.must_change, self.decides = fresh, first_build, must_change, decides
        self.start = next(c for c in reversed(self.run.state.checkpoints) if c.step != step)
        recording = self.site.gateway.recording("generator")
        self.caller = Caller("generator", step, recording, allowance.held_back(self.run), hold=self._hold)
        self.conversation: Conversation | None = None
        self.decision: Decision | None = None
        self.told: set[str] = set()
        self.opened_at = 0

    async def work(self) -> Built:
        try:
            allowance.require_time(self.run, allowance.time_held_back(self.run))
            box = await self.workspace.serve()
            judged = next((verdict for verdict in reversed(self.run.state.verdicts) if verdict.checks), None)
            await box.put(CHECKS, self.run.checks(judged), replace=True)
            await self._work(box)
        except (FarmError, asyncio.CancelledError) as error:
            with suppress(FarmError):
                await self._save()
            if isinstance(error, BudgetSpent) and self._has_changed():
                return self._built(cut_short=True)
            raise
        return self._built()

    async def _work(self, box: Box) -> None:
        latest = self.workspace.latest
        if latest.step == self.step and latest.closing:
            return
        is_resumed = latest.step == self.step
        session = "" if self.fresh and not is_resumed else latest.session
        if session and not any(session in path for path in self.run.objects.listing(latest.commit, "conversation")):
            self.run.notice("handoff", "The generator's conversation is lost. A new one goes on from a handoff.")
            session = ""
        self.caller.turn = latest.turn if is_resumed else 0
        self._converse(box, session)
        knows_the_job = session and latest.turn and not latest.is_inherited
        await self._ask(box, self._opening() if not knows_the_job else CARRY_ON if is_resumed else self.task)
        await self._reset_while_full(box)
        await self._save(closing=True)
        if self.must_change and not self._has_changed():
            await self._ask(box, render("no-change", self.run))
            await self._save(closing=True)

    async def _reset_while_full(self, box: Box) -> None:
        tree = ""
        while self._is_full():
            await self._hand_over(box, "The generator's context is full.")
            if tree == (tree := self.workspace.latest.tree):
                return  # a whole context changed nothing, and so would the next
            await self._ask(box, self._opening())

    async def _ask(self, box: Box, prompt: str) -> None:
        for remaining in range(NEW_CONVERSATIONS, -1, -1):
            assert self.conversation
            try:
                outcome = await self.conversation.ask(prompt)
            except HistoryRejected as error:
                if not remaining:
                    raise
                await self._hand_over(box, str(error))
                prompt = self._opening()
            else:
                with suppress(ValidationError):
                    self.decision = Decision.model_validate(outcome.answer)
                return

    async def _hand_over(self, box: Box, why: str) -> None:
        self.run.notice("handoff", f"{why} A new conversation goes on from a handoff.")
        await self.workspace.checkpoint(self.step, "", self.caller.turn)
        self._converse(box, "")

    def _converse(self, box: Box, session: str) -> None:
        self.caller.context_tokens, self.told, self.opened_at = 0, set(), self.caller.turn
        self.conversation = Conversation(
            self.site,
            box,
            self.caller,
            render("generator", self.run),
            TOOLS,
            "dev",
            answer_schema(Decision) if self.decides else None,
            session=session or new_session(),
            has_history=bool(session),
        )

    def _opening(self) -> str:
        return f"{render('opening', self.run, app=describe_app(self.run))}\n\n{self.task}"

    def _is_full(self) -> bool:
        settings = self.run.settings
        return settings.context == "reset" and self.caller.context_tokens >= settings.compact_window * RESET_AT

    def _tell_once(self, prompt: str, notice: str) -> None:
        if prompt not in self.told and self.conversation:
            self.told.add(prompt)
            self.conversation.tell(render(prompt, self.run))
            self.run.notice(prompt, notice)

    async def _hold(self, request: Json) -> None:
        """The agent is waiting for the model, with every tool finished: the one moment when nothing is writing."""
        turn = self.caller.turn
        if allowance.should_wrap_up(self.run, self.first_build):
            self._tell_once("wrap-up", "The generator is told to wrap up, to keep within the run's limits.")
        elif self._is_full():
            self._tell_once("hand-over", "The generator is told to write its handoff notes.")
        if awaited := [str(result.get("tool_use_id")) for result in latest_results(request)]:
            try:
                if await self.workspace.is_due(self.step, turn) and self.conversation:
                    await self.workspace.checkpoint(self.step, self.conversation.session, turn, awaited=awaited)
            except FarmError as error:
                self.run.notice("checkpoint", f"A checkpoint failed, and the next turn will try again: {error}")
        allowance.require_time(self.run, allowance.time_held_back(self.run))

    async def _save(self, closing: bool = False) -> None:
        if self.conversation and (self.conversation.has_history or self.caller.turn > self.opened_at):
            await self.workspace.checkpoint(self.step, self.conversation.session, self.caller.turn, closing)

    def _has_changed(self) -> bool:
        return self.workspace.latest.tree != self.start.tree

    def _built(self, cut_short: bool = False) -> Built:
        number = self.workspace.latest.number
        return Built(checkpoint=number, changed=self._has_changed(), cut_short=cut_short, decision=self.decision)
