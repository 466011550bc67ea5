"""One agent's conversation, in a container, through the gateway."""

import json
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from farm.containers.box import Box, Command, as_line, program
from farm.errors import BudgetSpent, ContainerLost, FarmError
from farm.gateway.caller import Caller, Refusal
from farm.site import Site
from sandbox.protocol import APP, Outcome, Task

A = TypeVar("A", bound=BaseModel)
RESTARTS = 3
HEALTHY_TURNS = 10  # after so many, earlier restarts are forgotten
CARRY_ON = (
    "You were interrupted, and your processes were ended. Your files and the database are as they were after your "
    "last finished tool call, and the services are running. Carry on where you left off."
)


class HistoryRejected(FarmError):
    """The provider will not take this conversation any more. A new one can go on with the work."""


def new_session() -> str:
    return str(uuid.uuid4())


def as_error(fault: Refusal, site: Site) -> FarmError:
    resume = f"farm resume {site.run.id}"
    match fault.kind:
        case "budget":
            return BudgetSpent(str(fault), f"{resume} --budget {site.run.state.budget * 1.5:g}")
        case "key":
            return FarmError(str(fault), f"Set a valid key, then: {resume}")
        case "request":
            return FarmError(f"The request was refused: {fault}", resume)
        case _:
            return fault.__cause__ if isinstance(fault.__cause__, FarmError) else FarmError(str(fault), resume)


@dataclass
class Conversation:
    site: Site
    box: Box
    caller: Caller
    system: str
    tools: list[str] = field(default_factory=list)
    browser: Literal["dev", "stage"] | None = None
    schema: dict[str, Any] | None = None
    cwd: str = APP
    session: str = field(default_factory=new_session)
    has_history: bool = False
    _running: Command | None = None

    async def ask(self, prompt: str) -> Outcome:
        """Let the agent work until it ends its turn. If its CLI dies, the conversation goes on in a new one."""
        restarts = 0
        while True:
            before, self.caller.fault = self.caller.turn, None
            outcome = await self._turn(prompt)
            out_of_memory = await self.site.limits[self.box].check_memory()
            if self.caller.turn > before:
                self.has_history, prompt = True, CARRY_ON
            fault: Refusal | None = self.caller.fault
            if outcome.finished or (fault and fault.kind == "unrecorded"):
                return outcome
            if fault and fault.kind == "request" and self.has_history:
                raise HistoryRejected(f"The provider rejected the {self.caller.role}'s conversation: {fault}")
            if fault:
                raise as_error(fault, self.site)
            restarts = 1 if self.caller.turn - before >= HEALTHY_TURNS else restarts + 1
            if restarts > RESTARTS:
                reason = out_of_memory or outcome.text[:1000]
                # A CLI that never gets as far as a reply probably cannot load its transcript.
                stuck = self.has_history and self.caller.turn == before and not out_of_memory
                kind = HistoryRejected if stuck else FarmError
                raise kind(f"The {self.caller.role} stopped early {restarts} times in a row: {reason}")
            self.site.run.notice("restart", f"The {self.caller.role} stopped early: {outcome.text[:300]}")

    async def answer(self, prompt: str, form: type[A], lacking: str) -> A:
        """An agent that answers in prose is asked once more. `lacking` is the error if it does so again."""
        for asked in (prompt, "Answer with the StructuredOutput tool."):
            with suppress(ValidationError):
                return form.model_validate((await self.ask(asked)).answer)
        raise FarmError(lacking)

    def tell(self, note: str) -> None:
        """The agent reads this with its next tool result."""
        if self._running:
            self._running.send(json.dumps(note).encode() + b"\n")

    async def _turn(self, prompt: str) -> Outcome:
        settings, role = self.site.run.settings, self.caller.role
        task = Task(
            system=self.system,
            prompt=prompt,
            session=self.session,
            token=self.caller.token,
            model=settings.model_for(role),
            effort=settings.effort_for(role),
            compact_window=settings.compact_window,
            max_output_tokens=settings.max_output_tokens,
            cwd=self.cwd,
            tools=self.tools,
            browser=self.browser,
            schema=self.schema,
        )
        try:
            with self.site.gateway.admit(self.caller):
                async with self.box.start(program("agent")) as self._running:
                    self._running.send(as_line(task))
                    self.site.tell_agent = partial(self.tell) if self.tools else None  # a new object for each turn
                    self.box.tell_agent = self.tell
                    return await self._running.reply(Outcome)
        except FarmError as error:
            return Outcome(False, str(error))
        finally:
            self._running = self.site.tell_agent = self.box.tell_agent = None
            await self._sweep()

    async def _sweep(self) -> None:
        """End what the agent left running. This also tells a dead CLI from a dead container, by raising."""
        try:
            await self.box.run(program("sweep"), seconds=60)
        except ContainerLost:
            await self.box.run(program("sweep"), seconds=60)  # the first may have gone down with the old link
