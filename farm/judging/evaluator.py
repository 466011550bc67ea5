"""The evaluator: an agent in a container of its own, beside the stage, that explores the app and writes checks."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from pydantic import ValidationError

from farm.agents.conversation import Conversation, HistoryRejected, new_session
from farm.agents.prompting import answer_schema, render
from farm.assets import Files
from farm.gateway.caller import Caller
from farm.judging.report import Critique, Report
from farm.judging.runner import CHECK_FILES
from farm.judging.stage import Stage
from farm.site import Site
from sandbox.protocol import APP, CHECKS, SCREENSHOTS, AppMap, Survey

TOOLS = ["Bash", "Read", "Write", "Edit"]
PNG = b"\x89PNG\r\n\x1a\n"


@dataclass
class Evaluator:
    conversation: Conversation
    opening: str = ""
    report: Report | None = None

    async def map_app(self) -> AppMap:
        return await self.conversation.box.call("app_map", AppMap, seconds=180)

    async def survey(self) -> tuple[list[str], Files]:
        survey = await self.conversation.box.call("survey", Survey, seconds=300)
        return survey.audit[:40], await self.screenshots("desktop.png", "phone.png")

    async def ask(self, prompt: str) -> None:
        self.opening = self.opening or prompt
        try:
            outcome = await self.conversation.ask(prompt)
        except HistoryRejected as error:
            self.conversation.site.run.notice("handoff", f"{error} A new conversation takes over its checks.")
            self.conversation.session, self.conversation.has_history = new_session(), False
            outcome = await self.conversation.ask(f"{self.opening}\n\nSome checks may be written already.")
        with suppress(ValidationError):
            self.report = Report.model_validate(outcome.answer)

    async def checks(self) -> Files:
        return await self.conversation.box.get(CHECKS, *CHECK_FILES)

    async def screenshots(self, *patterns: str) -> Files:
        found = await self.conversation.box.get(SCREENSHOTS, *patterns)
        return {name: file for name, file in found.items() if file.content.startswith(PNG)}


@asynccontextmanager
async def evaluator(site: Site, step: str, stage: Stage, kept: Files) -> AsyncIterator[Evaluator]:
    async with site.box("evaluator", "evaluator", beside=stage.box) as box:
        box.environment["DATABASE_URL"] = "postgresql://reader@127.0.0.1:5432/app_lane0"
        await box.put(APP, stage.source)
        await box.put(CHECKS, kept)
        caller = Caller("evaluator", step, site.gateway.recording(step))
        if site.run.settings.checks:
            system, tools, schema = render("evaluator", site.run), TOOLS, answer_schema(Report)
        else:
            system, tools, schema = render("critic", site.run), ["Read"], answer_schema(Critique)
        yield Evaluator(Conversation(site, box, caller, system, tools, "stage", schema))
