"""What the server shows and does, apart from HTTP. One thread calls it, so its caches need no lock."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from farm.errors import BadInput
from farm.runs import home, inbox
from farm.runs.marks import add_mark
from farm.ui.apps import App
from farm.ui.attachments import Attachment, evidence_file, file_in
from farm.ui.conversations import MALFORMED
from farm.ui.history import History
from farm.ui.listing import Listing, stamp
from farm.ui.pages import Missing, Pages, settings_of
from farm.ui.rendering import render

RUNS_A_PAGE = 100


class Served:
    is_live = True
    text_limit, diff_limit = 200_000, 1_000_000

    def __init__(self, root: str, id: str) -> None:
        self.base = f"{root}/runs/{quote(id)}"

    def link(self, address: str) -> str:
        return f"{self.base}/{quote(address, errors='replace')}"

    def picture(self, attachment: Attachment) -> dict[str, str]:
        return {"src": self.download(attachment)}

    def download(self, attachment: Attachment) -> str:
        return self.link(attachment.address)


def folder_of(id: str) -> Path:
    if not (brief := file_in(home.home() / "runs", id, "run.json")):
        raise Missing
    return brief.parent


def version_of(id: str) -> object:
    """Differs once any page of the run may."""
    folder = folder_of(id)
    files = [folder / name for name in ("journal.jsonl", "marks.jsonl", "inbox")]
    return stamp(*files, *folder.glob("recordings/*")), home.is_owned(folder)


class Dashboard:
    def __init__(self, root: str) -> None:
        self.root, self.listing = root, Listing()
        self._history = lru_cache(maxsize=8)(lambda folder, made: History(folder))

    def run(self, id: str) -> History:
        folder = folder_of(id)
        run = self._history(folder, stamp(folder / "run.json"))
        run.catch_up()
        return run

    def runs(self, query: str, page: int) -> str:
        rows, unreadable = self.listing.read()
        found = [row for row in rows if row.matches(query)]
        pages = max(1, -(-len(found) // RUNS_A_PAGE))
        page = min(max(1, page), pages)
        shown = [(row, Served(self.root, row.id)) for row in found[(page - 1) * RUNS_A_PAGE : page * RUNS_A_PAGE]]
        totals = {"statuses": Counter(row.status for row in rows), "spent": sum(row.cost_usd for row in rows)}
        paging = {"query": query, "page": page, "pages": pages}
        return render("runs", root=self.root, rows=shown, unreadable=unreadable, **totals, **paging)

    def page(self, id: str, address: str, apps: list[App]) -> str:
        run = self.run(id)
        pending = {"stopping": inbox.is_asked_to_stop(run.folder), "unread": len(inbox.messages(run.folder))}
        pages = Pages(run, Served(self.root, id), root=self.root, apps=apps, **pending)
        return pages.render("run", content=pages.at(address), section=address.partition("/")[0])

    def comparison(self, ids: list[str]) -> str:
        if len(set(ids)) != 2:
            raise BadInput("A comparison takes two runs.", "Go back and tick two.")
        runs = [self.run(id) for id in dict.fromkeys(ids)]
        left, right = map(settings_of, runs)
        differences = {key: (left.get(key), right.get(key)) for key in left | right if left.get(key) != right.get(key)}
        sides = [(run, Served(self.root, run.folder.name)) for run in runs]
        return render("compare", root=self.root, sides=sides, differences=differences)

    def file(self, id: str, step: str, name: str) -> bytes:
        if not (found := evidence_file(folder_of(id), step, name)):
            raise Missing
        return found.read()

    def picture(self, id: str, conversation: str, key: str) -> bytes:
        if not (transcript := self.run(id).conversations.named(conversation)):
            raise Missing
        try:
            return transcript.picture(key)
        except MALFORMED as error:
            raise Missing from error

    def checkpoint(self, id: str, number: str) -> int:
        if number not in map(str, range(len(self.run(id).state.checkpoints))):
            raise BadInput(f"Run {id} has no checkpoint `{number}`.")
        return int(number)

    def act(self, id: str, action: str, form: Mapping[str, str]) -> str:
        """Returns what to tell the user."""
        folder = folder_of(id)
        match action:
            case "stop":
                if not home.is_owned(folder):
                    raise BadInput(f"Run {id} is not running.")
                inbox.ask_to_stop(folder)
                return "The run stops after a checkpoint."
            case "steer":
                inbox.steer(folder, form.get("text", "").replace("\r\n", "\n"))
                return "Sent. The agent gets it with the result of its next tool call."
            case "disagree" if verdict := (run := self.run(id)).verdict(form.get("step", "")):
                add_mark(run, verdict, form.get("subject", ""), form.get("should_be", ""), form.get("reason", ""))
                return "Noted for `farm calibrate`. The verdict stays as it is."
        raise Missing
