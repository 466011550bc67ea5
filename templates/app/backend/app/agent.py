import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from fastapi import HTTPException
from pydantic import BaseModel
from pydantic_core import to_json


class ToolCall(BaseModel):
    name: str
    input: dict[str, Any]
    output: str
    is_error: bool


class AgentResult(BaseModel):
    text: str
    tool_calls: list[ToolCall]
    finished: bool


def run_agent(
    prompt: str | Sequence[Any],
    *,
    system: str = "",
    tools: Sequence[Callable[..., Any]] = (),
    max_turns: int = 10,
    max_tokens: int = 8192,
) -> AgentResult:
    """Let the model call `tools` until it answers or has used `max_turns`."""
    if not (os.getenv("ANTHROPIC_API_KEY") or os.getenv("ANTHROPIC_AUTH_TOKEN")):
        raise HTTPException(503, "AI features are off. Set ANTHROPIC_API_KEY and restart the app.")

    import anthropic  # takes a second, so not at startup

    result = AgentResult(text="", tool_calls=[], finished=False)
    try:
        with anthropic.Anthropic(timeout=300) as client:
            runner = client.beta.messages.tool_runner(
                model=os.getenv("ANTHROPIC_MODEL") or "claude-sonnet-5-6",
                system=system or anthropic.omit,
                messages=[{"role": "user", "content": prompt}]
                if isinstance(prompt, str)
                else prompt,
                tools=[anthropic.beta_tool(_returning_text(tool)) for tool in tools],
                max_tokens=max_tokens,
                max_iterations=max_turns,
                thread=False,  # keep the conversation here, not on the API's side
            )
            for message in runner:
                result.text = "".join(b.text for b in message.content if b.type == "text")
                result.finished = message.stop_reason == "end_turn"
                # The runner reuses this reply, so each tool runs once.
                if message.stop_reason == "tool_use" and (
                    reply := runner.generate_tool_call_response()
                ):
                    uses = {b.id: b for b in message.content if b.type == "tool_use"}
                    for block in reply["content"]:
                        use = uses[block["tool_use_id"]]
                        result.tool_calls.append(
                            ToolCall(
                                name=use.name,
                                input=use.input,
                                output=str(block["content"]),
                                is_error=block.get("is_error", False),
                            )
                        )
    except anthropic.APIError as error:
        raise HTTPException(502, f"The AI request failed: {error.message}") from error
    return result


def _returning_text(tool: Callable[..., Any]) -> Callable[..., str]:
    @functools.wraps(tool)
    def call(*args: Any, **kwargs: Any) -> str:
        value = tool(*args, **kwargs)
        return value if isinstance(value, str) else to_json(value).decode()

    return call
