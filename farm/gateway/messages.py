"""The Messages API's two forms of a reply: a stream of events, and the message that they add up to."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]
APPENDED = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
TAKES_INPUT = ("tool_use", "server_tool_use")
TELLING_INPUTS = ("description", "command", "file_path", "pattern", "code", "summary")


def parse(raw: bytes) -> Any:
    try:
        return from_json(raw)  # twice as quick
    except ValueError:
        return json.loads(raw)  # which also takes the halves of surrogate pairs that JavaScript can send


def blocks(message: Json) -> list[Json]:
    content = message.get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def gist(call: Json) -> tuple[str, str]:
    """A tool's short name, and the input that says most about the call."""
    telling = filter(None, map((call.get("input") or {}).get, TELLING_INPUTS))
    return str(call["name"]).rpartition("__")[2], str(next(telling, ""))


def latest_results(body: Json) -> list[Json]:
    """The tool results that answer the last assistant message."""
    results: list[Json] = []
    for message in reversed(body["messages"]):
        if message.get("role") == "assistant":
            break
        results += [block for block in blocks(message) if block.get("type") == "tool_result"]
    return results


class Assembler:
    """Reads a stream as it passes, in chunks that may end anywhere."""

    def __init__(self) -> None:
        self.message: Json = {}
        self.complete = False
        self.error = ""
        self.events = 0  # not counting pings
        self._whole_blocks = 0
        self._rest = b""
        self._inputs: dict[int, list[str]] = {}

    def feed(self, chunk: bytes) -> bytes:
        """Returns the whole lines that are fit to pass on: those before an error, which may quote the key."""
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        passed = []
        for line in lines:
            if line.startswith(b"data:") and line[5:].lstrip().startswith(b"{"):
                self._apply(event := json.loads(line[5:]))
                self.events += event.get("type") != "ping"
            if self.error:
                break
            passed.append(line + b"\n")
        return b"".join(passed)

    def whole_part(self) -> Json:
        """A broken reply as far as its last whole tool call, which an agent's CLI runs anyway. Empty if it has none."""
        content = blocks(self.message)[: self._whole_blocks]
        while content and content[-1].get("type") != "tool_use":
            content.pop()
        return {**self.message, "content": content, "stop_reason": "tool_use"} if content else {}

    def _apply(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.message = {**event["message"], "content": []}
            case "content_block_start":
                self.message["content"].append(event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_stop":
                self._whole_blocks += 1
                if text := "".join(self._inputs.pop(event["index"], [])):
                    try:
                        self.message["content"][event["index"]]["input"] = json.loads(text)
                    except ValueError:
                        self.message["content"][event["index"]]["input"] = {}  # cut off by max_tokens
            case "message_delta":
                # Its usage holds totals, which replace the opening figures.
                totals = {key: value for key, value in event.get("usage", {}).items() if value is not None}
                self.message |= {**event["delta"], "usage": self.message["usage"] | totals}
            case "message_stop":
                self.complete = True
            case "error":
                self.error = str(event["error"].get("message") or "an error")

    def _extend(self, index: int, delta: Json) -> None:
        block = self.message["content"][index]
        if field := APPENDED.get(delta["type"]):
            block[field] = (block.get(field) or "") + delta[field]
        elif delta["type"] == "input_json_delta":
            self._inputs.setdefault(index, []).append(delta["partial_json"])
        elif delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or []), delta["citation"]]


def events(message: Json) -> Iterator[Json]:
    ending = {key: message.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_start", "message": {**message, "content": [], **dict.fromkeys(ending)}}
    for index, block in enumerate(message["content"]):
        streamed = {kind: field for kind, field in APPENDED.items() if field in block}
        opening = {**block, **dict.fromkeys(streamed.values(), "")}
        deltas = [{"type": kind, field: block[field]} for kind, field in streamed.items()]
        if block["type"] in TAKES_INPUT:
            opening["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def as_stream(message: Json) -> bytes:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events(message)).encode()
