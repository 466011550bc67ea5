"""Marked parts of a Markdown file, which a later export replaces unless someone has edited them."""

import re
from dataclasses import dataclass

from farm.handoff.record import digest


def seal(body: str) -> str:
    return digest(body.strip().encode(errors="surrogateescape"))


def marked(name: str, body: str) -> str:
    return f"<!-- {name} {seal(body)} -->\n{body.strip()}\n<!-- /{name} -->\n"


@dataclass(frozen=True)
class Block:
    before: str
    body: str
    after: str
    edited: bool


def find(name: str, text: str) -> Block | None:
    found = re.search(rf"^<!-- {name} (\w+) -->\r?\n(.*?)^<!-- /{name} -->\r?\n?", text, re.MULTILINE | re.DOTALL)
    return Block(text[: found.start()], found[2], text[found.end() :], seal(found[2]) != found[1]) if found else None
