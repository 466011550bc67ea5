"""Recordings as conversations to read. They can be far larger than memory, so only an index of each is kept."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from farm.gateway.messages import TAKES_INPUT, Json, blocks, gist
from farm.gateway.recording import digest
from farm.runs.lines import whole_lines
from farm.ui.attachments import Attachment, file_in

TURNS_A_PAGE = 40
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
Place = tuple[int, int]  # a line's offset, and a part's position in that line


@dataclass
class Entry:
    kind: str  # system, user, assistant, thinking, compaction or call
    text: str
    tool: str = ""
    gist: str = ""
    result: str = ""
    failed: bool = False
    pictures: list[Attachment] = field(default_factory=list)


@dataclass(frozen=True)
class Turn:
    offset: int
    kind: str
    options: Place | None
    said: list[Place]  # the messages since the last reply


def pictures_of(message: Json) -> Iterator[str]:
    """In base64, those in tool results included."""
    for block in blocks(message):
        if block.get("type") == "tool_result":
            yield from pictures_of(block)
        elif block.get("type") == "image" and isinstance(data := block["source"].get("data"), str):
            yield data


def text_of(message: Json) -> str:
    return "\n\n".join(str(block.get("text", "")) for block in blocks(message) if block.get("type") == "text")


def as_text(arguments: Any) -> str:
    """Strings keep their line breaks, since most are code."""
    if not isinstance(arguments, dict):
        return json.dumps(arguments)
    values = {k: v if isinstance(v, str) else json.dumps(v, indent=1, ensure_ascii=False) for k, v in arguments.items()}
    return "\n".join(value if len(values) == 1 else f"{key}: {value}" for key, value in values.items())


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self.turns: dict[str, list[Turn]] = {}  # by step
        self._parts: list[tuple[Place, object]] = []  # each with its role
        self._results: dict[str, Place] = {}  # by the id of the call
        self._pictures: dict[str, Place] = {}

    def catch_up(self) -> None:
        for line in whole_lines(self.path, self.size):
            with suppress(*MALFORMED):
                self._index(json.loads(line))
            self.size += len(line)

    def _index(self, line: Json) -> None:
        for position, part in enumerate(line.get("parts", [])):
            self._parts.append((place := (self.size, position), part.get("role")))
            self._results |= {block["tool_use_id"]: place for block in blocks(part) if "tool_use_id" in block}
            self._pictures |= {digest(data): place for data in pictures_of(part)}
        ranges, said = line.get("request", []), []
        for number in (number for start, end in reversed(ranges) for number in reversed(range(start, end))):
            place, role = self._parts[number]
            if role not in ("user", "system"):
                break
            said.append(place)
        options = self._parts[ranges[0][0]][0] if ranges else None
        self.turns.setdefault(str(line["step"]), []).append(Turn(self.size, line["kind"], options, said[::-1]))

    def _line(self, offset: int) -> Json:
        line: Json = json.loads(next(whole_lines(self.path, offset)))
        return line

    def picture(self, key: str) -> bytes:
        offset, position = self._pictures[key]
        found = pictures_of(self._line(offset)["parts"][position])
        return base64.b64decode(next(data for data in found if digest(data) == key))

    def _attach(self, message: Json) -> list[Attachment]:
        keys = map(digest, pictures_of(message))
        return [Attachment(f"pictures/{self.path.stem}/{key}", partial(self.picture, key)) for key in keys]

    @property
    def has_requests(self) -> bool:
        return bool(self._parts)

    def pages(self, step: str) -> int:
        return -(-len(self.turns.get(step, [])) // TURNS_A_PAGE)

    def entries(self, step: str, page: int) -> list[Entry]:
        line = cache(self._line)
        entries: list[Entry] = []
        for turn in self.turns[step][(page - 1) * TURNS_A_PAGE : page * TURNS_A_PAGE]:
            try:
                entries += self._entries(turn, line, opens=turn is self.turns[step][0])
            except MALFORMED:
                entries.append(Entry("system", "This turn's recording is damaged."))
        return entries

    def _entries(self, turn: Turn, line: Callable[[int], Json], opens: bool) -> Iterator[Entry]:
        def part(place: Place) -> Json:
            found: Json = line(place[0])["parts"][place[1]]
            return found

        reply = line(turn.offset)["reply"]
        if turn.kind == "compaction":
            yield Entry("compaction", text_of(reply))
            return
        if opens and turn.options and (system := text_of({"content": part(turn.options).get("system")})):
            yield Entry("system", system)
        for message in map(part, turn.said):
            own = {"content": [block for block in blocks(message) if block.get("type") != "tool_result"]}
            if own["content"]:
                yield Entry(message["role"], text_of(own), pictures=self._attach(own))
        for block in blocks(reply):
            if block.get("type") in TAKES_INPUT:
                place = self._results.get(block.get("id", ""))
                results = blocks(part(place)) if place else []
                yield self._call(block, next((r for r in results if r.get("tool_use_id") == block["id"]), {}))
            elif text := block.get("text") or block.get("thinking"):
                yield Entry("assistant" if block.get("text") else "thinking", str(text))

    def _call(self, call: Json, result: Json) -> Entry:
        text, (tool, telling), failed = as_text(call.get("input") or {}), gist(call), bool(result.get("is_error"))
        return Entry("call", text, tool, telling or text, text_of(result), failed, self._attach(result))


class Conversations:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._transcripts: dict[str, Transcript] = {}

    def named(self, name: str) -> Transcript | None:
        path = file_in(self.folder, "recordings", f"{name}.jsonl")
        if not (path and re.fullmatch(r"[a-z0-9-]+", name)):
            return None
        transcript = self._transcripts.setdefault(name, Transcript(path))
        transcript.catch_up()
        return transcript

    def of_step(self, step: str) -> dict[str, Transcript]:
        """An agent's recording is the generator's one or the step's own. The app may have made calls too."""
        found = {name: self.named(name) for name in (step, "generator", "app")}
        return {name: transcript for name, transcript in found.items() if transcript and step in transcript.turns}
