"""Which requests the gateway passes on, and the most input tokens that one can be billed for."""

from dataclasses import dataclass
from typing import Any

from farm.gateway.messages import Json

# Any other field could reach the network (mcp_servers, container) or change the price (speed, inference_geo).
FIELDS = frozenset(
    "model messages system max_tokens stream tools tool_choice thinking metadata temperature top_p top_k "
    "stop_sequences output_config output_format context_management cache_control".split()
)
CLIENT_TOOLS = ("custom", "bash_", "text_editor_", "memory_")
IMAGE_TOKENS = 6400  # the API scales a larger image down
OVERHEAD_TOKENS = 1500  # its own framing and tool instructions


class NotAllowed(Exception):
    pass


@dataclass(frozen=True)
class Demand:
    """Upper bounds on what a request can use. `input_tokens` is None where only the context window bounds it."""

    input_tokens: int | None
    output_tokens: int
    server_tool_uses: int
    long_cache: bool


def with_nested(outer: list[Any]) -> list[Json]:
    """These objects, and the content blocks in them at any depth. A loop, since this sees every block of every call."""
    found = [block for block in outer if type(block) is dict]
    for block in found:
        content = block.get("content")
        if type(content) is list:
            found += [inner for inner in content if type(inner) is dict]
        elif type(content) is dict:
            found.append(content)
        if type(block.get("source")) is dict:
            found.append(block["source"])
    return found


def server_tool_uses(tool: Json, allowed: list[str]) -> int:
    kind = str(tool.get("type") or "custom")
    if kind.startswith(CLIENT_TOOLS):
        return 0
    if not kind.startswith(tuple(allowed)):
        raise NotAllowed(f"The server-side tool {kind} is not allowed. The setting is gateway.server_tools.")
    if not isinstance(uses := tool.get("max_uses"), int) or uses < 1:
        raise NotAllowed(f"The server-side tool {kind} needs max_uses, so that its cost has a bound.")
    return uses


def demand(body: Any, size: int, server_tools: list[str]) -> Demand:
    """A token is at least a byte, so a request's size bounds its text."""
    try:
        if unknown := sorted(body.keys() - FIELDS):
            raise NotAllowed(f"The gateway does not pass on the field `{unknown[0]}`.")
        well_formed = isinstance(body["model"], str) and all(isinstance(message, dict) for message in body["messages"])
        if not (well_formed and body["messages"] and isinstance(body["max_tokens"], int) and body["max_tokens"] > 0):
            raise NotAllowed("A request needs a model, messages and a positive max_tokens.")
        if not all(
            edit["type"].startswith("clear_") for edit in (body.get("context_management") or {}).get("edits", [])
        ):
            raise NotAllowed("The gateway does not pass on server-side compaction.")
        uses = sum(server_tool_uses(tool, server_tools) for tool in body.get("tools") or [])
        tokens, unbounded, long_cache = size + OVERHEAD_TOKENS, bool(uses), False
        for block in with_nested(
            [body, *body["messages"], *(body.get("tools") or []), {"content": body.get("system")}]
        ):
            if "cache_control" in block:
                long_cache |= (block["cache_control"] or {}).get("ttl") == "1h"
            if (kind := block.get("type")) == "tool_addition":
                raise NotAllowed("Tools must be listed in `tools`.")
            if kind in ("image", "document"):
                source = block["source"]
                if source["type"] in ("url", "file"):
                    raise NotAllowed("Images and documents must be sent in the request, not by address or file id.")
                if kind == "image":
                    tokens += IMAGE_TOKENS - len(source["data"])
                unbounded |= kind == "document" and source["type"] == "base64"
    except (AttributeError, LookupError, TypeError) as error:
        raise NotAllowed("This is not a Messages API request.") from error
    return Demand(None if unbounded else tokens, body["max_tokens"], uses, long_cache)
