"""Records a conversation's exchanges, and gives them back.

A request repeats the whole conversation, so each line stores only the parts that no earlier line did, and says
by their numbers which parts the request held.
"""

import hashlib
import json
from collections.abc import Iterator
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
        self._numbers: dict[str, int] = {}
        self._lines: list[tuple[str, str, int]] = []  # step, kind and offset: the replies stay on disk
        for line in whole_lines(path):
            stored = json.loads(line)
            for part in stored.get("parts", []):
                self._numbers[digest(part)] = len(self._numbers)
            self._lines.append((stored["step"], stored["kind"], self.size))
            self.size += len(line)

    def add(self, exchange: Exchange, body: Json) -> None:
        options = {key: value for key, value in body.items() if key not in ("messages", "metadata")}
        parts = [(digest(part), part) for part in (options, *map(normal, body["messages"]))]
        new = {key: part for key, part in parts if key not in self._numbers}
        numbers = self._numbers | {key: len(self._numbers) + index for index, key in enumerate(new)}
        line = {**vars(exchange), "request": as_ranges([numbers[key] for key, _ in parts]), "parts": list(new.values())}
        self.path.parent.mkdir(exist_ok=True)
        start, self.size = self.size, append_line(self.path, json.dumps(line).encode(), self.size, durable=False)
        self._numbers = numbers
        self._lines.append((exchange.step, exchange.kind, start))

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
