"""The README and the hand-off note."""

import html
import re
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from farm.assets import SCAFFOLD, File, Files
from farm.handoff import blocks
from farm.handoff.delivery import Delivery
from farm.text import one_line, printable

NOTE = "docs/hand-off.md"
SCREENSHOT = "docs/screenshot.png"
PLACEHOLDER_TITLE = "# App\n"
HEADLINES = {
    "failed": "This build failed.",
    "passed": "",
    "built": "",
    None: "This is a step on the way, not the result of its build.",
}


def plain(text: str, width: int = 2000) -> str:
    """One line that Markdown shows as it is, in a table too."""
    return re.sub(r"[\\`*\[\]<|]|(?<!\w)_|^[#>+~-]", r"\\\g<0>", one_line(text, width))


def code(text: str, limit: int = 4000) -> str:
    return textwrap.indent(printable(text[:limit]).strip(), "    ") + "\n    …" * (len(text) > limit)


@cache
def pages() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("pages"))
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"plain": plain, "code": code}
    return environment


def render(name: str, **values: Any) -> str:
    return pages().get_template(name).render(values)


def warning(delivery: Delivery) -> str:
    """Never the run's own reason for ending, which may speak of money."""
    verdict, proof = delivery.verdict, delivery.proof
    headline = HEADLINES.get(delivery.status, "This build did not finish.")
    reasons = [verdict.reason] if verdict and not verdict.passed else [] if verdict else ["It was not judged."]
    if proof and proof.failure:
        headline = headline or "Not ready."
        reasons.append(proof.reason)
    return f"> **{headline}** {plain(' '.join(reasons).replace('`', ''))}".strip() if headline else ""


def introduction(delivery: Delivery) -> str:
    """The spec's own title and first paragraph, else the request."""
    spec = delivery.text("docs/spec.md")
    page = delivery.text("frontend/index.html") or delivery.text("index.html")
    titles = [*re.findall(r"^# +(.+)", spec, re.MULTILINE), *map(html.unescape, re.findall("<title>([^<]+)", page))]
    title = next((title for title in titles if title != "App"), delivery.run.brief.name or "App")
    paragraphs = re.split(
        r"\n\s*\n", re.sub(r"^#.*", "", spec, flags=re.MULTILINE) + f"\n\n{delivery.run.brief.prompt}"
    )
    about = next(filter(str.strip, paragraphs), "")
    return f"# {plain(title, 100)}\n\n{plain(re.sub(r'[*`]', '', about), 1200)}\n"


def readme(delivery: Delivery, text: str, usage: str) -> str:
    """Whatever the generator or a person wrote stays. Only the scaffold's placeholder goes."""
    if status := blocks.find("status", text):
        text = status.before + status.after.lstrip("\r\n")
    text = text.replace((SCAFFOLD / "README.md").read_text("utf-8").removeprefix(PLACEHOLDER_TITLE), "")
    if not (old := blocks.find("usage", text)):
        if text.startswith(PLACEHOLDER_TITLE) or not text.strip():
            text = introduction(delivery) + text.removeprefix(PLACEHOLDER_TITLE)
        text = f"{text.rstrip()}\n\n{blocks.marked('usage', usage)}"
    elif not old.edited:
        text = old.before + blocks.marked("usage", usage) + old.after
    if alert := warning(delivery):
        text = blocks.marked("status", f"{alert} See [the hand-off note]({NOTE}).") + "\n" + text
    return text


def note(text: str, body: str) -> str:
    """A note that is out of date must not come first, so one that was edited moves down."""
    new = blocks.marked("hand-off", body)
    if not (old := blocks.find("hand-off", text)):
        return new + f"\n{text}" * bool(text)
    kept = f"\n---\n\nAn earlier note, kept since it was edited:\n\n{old.body}" * old.edited
    return old.before + new + kept + old.after


def documents(delivery: Delivery, suite: str, judged_commit: str) -> Files:
    files, then, verdict = delivery.files, delivery.then, delivery.verdict
    specs = {then.spec.path: File(f"{then.spec.text}\n".encode())} if then.spec and then.spec.path else {}
    written = {path: file for path, file in specs.items() if path not in files}
    paths = files.keys() | written.keys() | ({SCREENSHOT} if delivery.screenshot else set())
    usage = render("usage.md", commands=delivery.commands(suite), suite=suite, paths=paths, make=delivery.on_scaffold)
    readmes = sorted(path for path in files if re.fullmatch(r"readme(\.\w+)?", path, re.IGNORECASE)) or ["README.md"]
    editable = [p for p in readmes if p.lower() == "readme.md" and (p not in files or files[p].mode != "120000")]
    body = render(
        "note.md",
        warning=warning(delivery),
        verdict=verdict,
        evaluated=bool(verdict and (verdict.findings or verdict.scores)),
        commit=judged_commit,
        request=delivery.run.brief.prompt,
        spec=next(iter(specs), ""),
        criteria=delivery.criteria,
        findings={finding.criterion.id: finding for finding in verdict.findings} if verdict else {},
        retired=then.retired,
        failure=delivery.proof.failure if delivery.proof else None,
        suite=suite,
        usage="" if editable else usage.replace("](", "](../"),
    )
    texts = {NOTE: note(delivery.text(NOTE), body)}
    texts |= {path: readme(delivery, delivery.text(path), usage) for path in editable[:1]}
    return written | {path: File(text.encode(errors="surrogateescape")) for path, text in texts.items()}
