"""A run's pages by their addresses. The dashboard serves one at a time, and the report holds them all."""

from functools import cached_property
from typing import Any, NamedTuple, Protocol

from markupsafe import Markup

from farm.runs.results import Proof, Verdict
from farm.settings.load import flatten
from farm.settings.model import LOCAL
from farm.ui import diffs, evidence
from farm.ui.attachments import Attachment, evidence_file
from farm.ui.history import History
from farm.ui.rendering import render


class Missing(Exception):
    """There is nothing at that address."""


class Medium(Protocol):
    is_live: bool
    text_limit: int  # characters of one message, or of a tool's input or result
    diff_limit: int  # characters of one checkpoint's diff

    def link(self, address: str) -> str: ...

    def picture(self, attachment: Attachment) -> dict[str, str]:
        """The attributes of its <img>. None at all if it is left out."""

    def download(self, attachment: Attachment) -> str: ...


class Chapter(NamedTuple):
    """One conversation's share of one step."""

    name: str
    step: str
    role: str
    turns: int
    pages: list[str]


def settings_of(run: History) -> dict[str, Any]:
    """Without those that tell of this machine or its user, since a report is for passing on."""
    return dict(flatten(run.settings.model_dump(mode="json", exclude={*LOCAL, "author"}, exclude_none=True)))


class Pages:
    def __init__(self, run: History, medium: Medium, **extra: Any) -> None:
        self.run, self.medium = run, medium
        self.shared = {"run": run, "medium": medium, "summary": run.summary(), "marks": run.marks(), **extra}
        self.shared |= {"state": run.state, "best": run.state.best, "link": medium.link}

    def render(self, template: str, **context: Any) -> Markup:
        return render(template, **self.shared, **context)

    def at(self, address: str) -> Markup:
        state = self.run.state
        match address.split("/"):
            case ["overview"]:
                return self.render("overview", grid=evidence.grid(state), proofs=state.all(Proof))
            case ["rounds" | "checkpoints" as name]:
                return self.render(name)
            case ["plan"]:
                return self.render("plan", settings=settings_of(self.run))
            case ["conversations"]:
                return self.render("conversations", chapters=self.chapters)
            case ["rounds", step] if verdict := self.run.verdict(step):
                return self.render("round", verdict=verdict)
            case ["rounds", step, subject] if verdict := self.run.verdict(step):
                return self._evidence(verdict, subject)
            case ["checkpoints", number] if number in map(str, range(len(state.checkpoints))):
                changes, more = diffs.changes(self.run, at := int(number), self.medium.diff_limit if int(number) else 0)
                return self.render("checkpoint", checkpoint=state.checkpoints[at], changes=changes, more=more)
            case ["conversations", _, _, _]:
                return self._conversation(address)
        raise Missing

    @cached_property
    def chapters(self) -> list[Chapter]:
        return [
            Chapter(
                name,
                step,
                "app" if name == "app" else phase.role,
                len(transcript.turns[step]),
                [f"conversations/{step}/{name}/{page + 1}" for page in range(transcript.pages(step))],
            )
            for step, phase in self.run.state.phases.items()
            for name, transcript in self.run.conversations.of_step(step).items()
        ]

    def _conversation(self, address: str) -> Markup:
        chapter = next((chapter for chapter in self.chapters if address in chapter.pages), None)
        if not (chapter and (transcript := self.run.conversations.named(chapter.name))):
            raise Missing
        page = chapter.pages.index(address) + 1
        entries, whole = transcript.entries(chapter.step, page), transcript.has_requests
        return self.render("conversation", chapter=chapter, page=page, entries=entries, whole=whole)

    def _evidence(self, verdict: Verdict, subject: str) -> Markup:
        finding = next((finding for finding in verdict.findings if finding.criterion.id == subject), None)
        defect = next((d for number, d in enumerate(verdict.defects, 1) if subject == f"defect-{number}"), None)
        if not (judged := finding or defect):
            raise Missing
        exhibits = evidence.exhibits(self.run.folder, verdict, judged.checks)
        seen = evidence_file(self.run.folder, verdict.step, finding.screenshot) if finding and not exhibits else None
        return self.render("evidence", verdict=verdict, finding=finding, defect=defect, exhibits=exhibits, seen=seen)
