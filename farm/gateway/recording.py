"""Records a conversation's exchanges, and gives them back.

A request repeats the whole conversation, so each line stores only the parts that no earlier line did, and says
by their numbers which parts the request held.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farm.gateway.messages import Json, blocks, latest_results
from farm.runs.lines import append_line, whole_lines


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def normal(message: Json) -> Json:
    """Without what changes from one request to the next: the form of the content, and where the cache ends."""
    content = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks(message)]
    return {**message, "content": content}


def as_ranges(numbers: list[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number:
            ranges[-1][1] += 1
        else:
            ranges.append([number, number + 1])
    return ranges


def app_key(body: Json) -> str:
    """The app's calls come in any order, so one is known by its last tool calls, or else by what users said."""
    calls = sorted(str(result.get("tool_use_id")) for result in latest_results(body))
    return digest(calls or [normal(message) for message in body["messages"] if message.get("role") == "user"])


@dataclass(frozen=True)
class Exchange:
    step: str
    kind: str  # "main" or "compaction" for an agent, and the call's key for the app
    usd: float
    reply: Json


def read_exchanges(path: Path) -> Iterator[tuple[Exchange, Json]]:
    """Each exchange with its request, or with an empty one where the recording keeps only replies."""
    parts: list[Json] = []
    for line in map(json.loads, whole_lines(path)):
        parts += line.get("parts", [])
        options, *messages = [part for start, end in line.get("request", []) for part in parts[start:end]] or [{}]
        yield Exchange(line["step"], line["kind"], line["usd"], line["reply"]), {**options, "messages": messages}


class Recording:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self._parts = 0
        self._numbers: dict[str, list[int]] = {}  # of each stored copy of a part
        self._lines: list[tuple[str, str, int]] = []  # step, kind and offset: the replies stay on disk
        self._previous: list[tuple[Json, int]] = []  # the last request's parts, with their numbers
        for line in whole_lines(path):
            stored = json.loads(line)
            self._index(stored["step"], stored["kind"], map(digest, stored.get("parts", [])), self.size + len(line))

    def add(self, exchange: Exchange, body: Json) -> None:
        """A message that a request holds twice is stored twice, or each repeat would split every later range."""
        parts = [{key: value for key, value in body.items() if key not in ("messages", "metadata")}, *body["messages"]]
        # Most parts are those of the last request, and comparing is far quicker than hashing.
        numbers = [number if old == part else -1 for (old, number), part in zip(self._previous, parts, strict=False)]
        numbers += [-1] * (len(parts) - len(numbers))
        taken, new = set(numbers), list[tuple[str, Json]]()
        for index in [index for index, number in enumerate(numbers) if number < 0]:
            key = digest(part := normal(parts[index]) if index else parts[0])
            numbers[index] = next((n for n in self._numbers.get(key, ()) if n not in taken), self._parts + len(new))
            taken.add(numbers[index])
            if numbers[index] >= self._parts:
                new.append((key, part))
        line = {**vars(exchange), "request": as_ranges(numbers), "parts": [part for _, part in new]}
        with suppress(OSError):  # the write then says what is wrong
            self.path.parent.mkdir(exist_ok=True)
        end = append_line(self.path, json.dumps(line).encode(), self.size, durable=False)
        self._index(exchange.step, exchange.kind, (key for key, _ in new), end)
        self._previous = list(zip(parts, numbers, strict=True))

    def _index(self, step: str, kind: str, digests: Iterable[str], end: int) -> None:
        for key in digests:
            self._numbers.setdefault(key, []).append(self._parts)
            self._parts += 1
        self._lines.append((step, kind, self.size))
        self.size = end

    def at_turn(self, step: str, turn: int, kind: str) -> tuple[Exchange, int] | None:
        """An agent's next reply in a step, and the turn after it. A compaction that is not asked for is passed over."""
        lines = [line for line in self._lines if line[0] == step]
        for index in range(turn, len(lines)):
            if lines[index][1] == kind:
                return self._read(lines[index][2]), index + 1
            if kind != "main":
                break
        return None

    def turns(self, step: str) -> int:
        return sum(line[0] == step for line in self._lines)

    def by_key(self, key: str, step: str) -> Exchange | None:
        found = sorted((line for line in self._lines if line[1] == key), key=lambda line: line[0] == step)
        return self._read(found[-1][2]) if found else None

    def _read(self, offset: int) -> Exchange:
        line = json.loads(next(whole_lines(self.path, offset)))
        return Exchange(line["step"], line["kind"], line["usd"], line["reply"])
