"""Reads a user's criteria: Markdown, one list item a criterion."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

from farm.errors import BadInput
from farm.text import read_text

MAX_CRITERIA = 500
MAX_LENGTH = 4000
# Bullets and numbering that word processors write and Markdown does not know.
BULLET = r"[•◦▪●○■‣⁃·・☐☑☒][^\S\n]*|[–—][^\S\n]+|(?:[-*+]|\d+[.)])[\xa0\u3000]+"
NUMBER = r"(?:\(\w{1,3}\)|\d+(?:\.\d+)+\.?|[a-z][.)]|[A-Z]\))[^\S\n]+|\d+[．、）][^\S\n]*"
OTHER_MARKER = re.compile(rf"^([ \t]*)(?:{BULLET}|{NUMBER})", re.MULTILINE)
CHECK_BOX = re.compile(r"^\[[ xX]?\]\s*")


def parse(text: str, source: str) -> list[str]:
    """A nested item belongs to its parent. Headings, and prose that introduces a list, are not criteria."""
    items: list[list[str]] = []
    depth, in_heading = 0, False
    for token in MarkdownIt("commonmark").disable("code").parse(OTHER_MARKER.sub(r"\1- ", text)):
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
            if token.nesting == depth == 1:
                items.append([])
        elif token.type in ("heading_open", "heading_close"):
            in_heading = token.nesting == 1
        elif token.type in ("inline", "fence") and token.map:
            words = " ".join(CHECK_BOX.sub("", token.content).split())
            stray = re.search(r"^(?:[-*+]|\d+[.)])[^\W\d]", token.content, re.MULTILINE)
            if stray and not in_heading and token.type == "inline" and not token.content.startswith("*"):
                line = token.map[0] + 1 + token.content.count("\n", 0, stray.start())
                raise BadInput(f"{source}, line {line}: is this a list item?", "Put a space after its marker.")
            if depth and words:
                items[-1].append(words)
            elif items and not in_heading and words and not words.endswith((":", "：", "**")):
                message = f"{source}, line {token.map[0] + 1}: this text is not in a list, so it would not be judged."
                raise BadInput(message, "Start it with `- `, or make it a heading.")
    criteria = list(dict.fromkeys("; ".join(parts).replace(":; ", ": ") for parts in items if parts))
    if not criteria:
        raise BadInput(f"{source} holds no criteria.", "Write each as a list item: `- A note can be deleted`.")
    if len(criteria) > MAX_CRITERIA or max(map(len, criteria)) > MAX_LENGTH:
        raise BadInput(f"{source} is over the limit of {MAX_CRITERIA} criteria of {MAX_LENGTH} characters each.")
    return criteria


def read_criteria(path: Path | None) -> list[str]:
    return parse(read_text(path), str(path)) if path else []
