"""Templates, and the rule that all they are given stays text."""

import re
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from farm.text import duration, one_line, printable
from farm.ui import charts

HERE = Path(__file__).parent
STYLES = ("base.css", "charts.css", "pages.css")
# Markdown gives text its shape and no more: HTML, links and images stay as they were typed.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "image", "autolink", "reference"])


def markdown(text: str) -> Markup:
    tokens = MARKDOWN.parse(printable(text))
    for token in tokens:
        token.attrs.pop("style", None)
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"  # below the page's own
    return Markup(MARKDOWN.renderer.render(tokens, MARKDOWN.options, {}))


def ticks(text: str) -> Markup:
    """The farm's own sentences put commands and names in backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = limit // 4
    return f"{text[: limit - tail]}\n[{len(text) - limit:,} characters are left out]\n{text[len(text) - tail :]}"


def moment(at: datetime) -> str:
    return f"{at.astimezone():%-d %b %Y, %H:%M}"


def as_text(value: object) -> object:
    """Without control characters, which could make a line read as another."""
    return printable(value) if type(value) is str else value


@cache
def environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"markdown": markdown, "clip": clip, "line": one_line, "duration": duration, "moment": moment}
    templates.filters |= {"usd": "${:,.2f}".format, "words": lambda name: name.replace("_", " ").capitalize()}
    templates.filters["ticks"] = ticks
    templates.globals["charts"] = charts
    return templates


def render(template: str, **context: Any) -> Markup:
    return Markup(environment().get_template(f"{template}.html").render(context))


@cache
def static(*names: str) -> str:
    return "".join((HERE / "static" / name).read_text("utf-8") for name in names)
