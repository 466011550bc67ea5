"""All pages of a run in one file. Each waits in a <template> until it is opened, so a long run loads quickly."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from markupsafe import Markup

from farm.ui.attachments import OPAQUE, Attachment, media_type
from farm.ui.conversations import MALFORMED
from farm.ui.history import History
from farm.ui.pages import Pages
from farm.ui.rendering import STYLES, static

# What each kind of content may add to the file, in bytes.
PICTURES, TRACES, EVIDENCE, DIFFS, CONVERSATIONS = (megabytes << 20 for megabytes in (16, 4, 6, 6, 12))
SECTIONS = ("overview", "rounds", "plan", "checkpoints", "conversations")


class Embedded:
    is_live = False

    def __init__(self) -> None:
        self.text_limit, self.diff_limit = 50_000, 200_000
        self.picture_room, self.trace_room = PICTURES, TRACES
        self.written = 0  # characters of attachments
        self._pictures: set[str] = set()

    def link(self, address: str) -> str:
        return f"#{address}"

    def _inline(self, content: bytes, kind: str) -> str:
        url = f"data:{kind};base64,{base64.b64encode(content).decode()}"
        self.written += len(url)
        return url

    def picture(self, attachment: Attachment) -> dict[str, str]:
        """A picture is stored where it is first used. The report's script copies it to its other places."""
        content = b""
        with suppress(*MALFORMED):
            content = attachment.read()
        if (key := hashlib.sha256(content).hexdigest()[:16]) in self._pictures:
            return {"data-picture": key}
        if (kind := media_type(content)) == OPAQUE or len(content) * 4 / 3 > self.picture_room:
            return {}
        self._pictures.add(key)
        self.picture_room -= len(url := self._inline(content, kind))
        return {"data-picture": key, "src": url}

    def download(self, attachment: Attachment) -> str:
        if len(content := attachment.read()) * 4 / 3 > self.trace_room:
            return ""
        self.trace_room -= len(url := self._inline(content, OPAQUE))
        return url


def fair_limit(lengths: list[int], room: int, most: int) -> int:
    """The greatest limit on each length at which all of them fit, so that only the longest are cut."""
    for position, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - position)):
            return min(most, max(200, share))
        room -= length
    return most


def message_lengths(pages: Pages) -> Iterator[int]:
    for chapter in pages.chapters:
        if transcript := pages.run.conversations.named(chapter.name):
            for page in range(len(chapter.pages)):
                for entry in transcript.entries(chapter.step, page + 1):
                    yield from (len(entry.text), len(entry.result))


def evidence_addresses(run: History) -> list[str]:
    """The most telling first: the result's, then failures, then the later rounds'."""
    best, ranked = run.state.best, []
    for verdict in reversed(run.state.verdicts):
        subjects = [(finding.criterion.id, finding.status == "passed") for finding in verdict.findings]
        subjects += [(f"defect-{number}", d.status == "fixed") for number, d in enumerate(verdict.defects, 1)]
        ranked += [((verdict is not best, fine), f"rounds/{verdict.step}/{subject}") for subject, fine in subjects]
    return [address for _, address in sorted(ranked, key=lambda entry: entry[0])]


def allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def report(run: History) -> str:
    pages = Pages(run, medium := Embedded())
    checkpoints = run.state.checkpoints
    medium.text_limit = fair_limit(list(message_lengths(pages)), CONVERSATIONS // 2, medium.text_limit)
    medium.diff_limit = min(
        medium.diff_limit, DIFFS // 2 // len({checkpoint.tree for checkpoint in checkpoints} | {""})
    )

    def within(room: float, addresses: Iterable[str]) -> Iterator[tuple[str, Markup]]:
        for address in addresses:
            if room <= 0:
                return
            before, page = medium.written, pages.at(address)
            room -= len(page) - (medium.written - before)
            yield address, page

    held = {address: pages.at(address) for address in SECTIONS}
    held |= within(EVIDENCE, evidence_addresses(run))
    held |= within(EVIDENCE, (f"rounds/{verdict.step}" for verdict in reversed(run.state.verdicts)))
    held |= within(DIFFS, (f"checkpoints/{number}" for number in reversed(range(len(checkpoints)))))
    held |= within(CONVERSATIONS, (address for chapter in pages.chapters for address in chapter.pages))
    style, script = static(*STYLES), static("pages.js", "report.js")
    policy = f"default-src 'none'; img-src data:; style-src {allowed(style)}; script-src {allowed(script)}; "
    policy += "base-uri 'none'; form-action 'none'"
    inlined = {"style": Markup(style), "script": Markup(script), "policy": policy}
    return str(pages.render("report", content=held.pop("overview"), held=held, section="overview", **inlined))
