import json
from functools import partial
from typing import Any

import anthropic
import httpx2
import pytest
from fastapi import HTTPException

from app.agent import run_agent


def divide(a: int, b: int) -> dict[str, float]:
    """Divide a by b."""
    return {"quotient": a / b}


def use(b: object) -> dict[str, Any]:
    return {"type": "tool_use", "id": f"call_{b}", "name": "divide", "input": {"a": 6, "b": b}}


def mock_api(patch: pytest.MonkeyPatch, *replies: list[dict[str, Any]]) -> list[Any]:
    """Answer with `replies` in turn, then with errors. Returns the requests received."""
    requests: list[Any] = []

    def answer(request: httpx2.Request) -> httpx2.Response:
        requests.append(json.loads(request.content))
        if len(requests) > len(replies):
            return httpx2.Response(400)
        content = replies[len(requests) - 1]
        stop = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return httpx2.Response(
            200, json={"role": "assistant", "content": content, "stop_reason": stop}
        )

    http = httpx2.Client(transport=httpx2.MockTransport(answer))
    patch.setenv("ANTHROPIC_API_KEY", "test")
    patch.setattr(anthropic, "Anthropic", partial(anthropic.Anthropic, http_client=http))
    return requests


def test_results_and_errors_reach_the_model(monkeypatch: pytest.MonkeyPatch) -> None:
    requests = mock_api(monkeypatch, [use(3), use(0), use("x")], [{"type": "text", "text": "2"}])
    result = run_agent("Divide", tools=[divide])
    assert (result.text, result.finished) == ("2", True)
    assert [call.is_error for call in result.tool_calls] == [False, True, True]
    assert requests[0]["tools"][0]["input_schema"]["required"] == ["a", "b"]
    good, bad, _ = requests[1]["messages"][-1]["content"]
    assert good["content"] == '{"quotient":2.0}'
    assert "division by zero" in bad["content"]


def test_turns_are_bounded(monkeypatch: pytest.MonkeyPatch) -> None:
    mock_api(monkeypatch, [use(1)], [use(2)])
    assert not run_agent("Divide", tools=[divide], max_turns=2).finished


def test_api_failure(monkeypatch: pytest.MonkeyPatch) -> None:
    mock_api(monkeypatch)
    with pytest.raises(HTTPException, match="502"):
        run_agent("Hello")


def test_missing_key() -> None:
    with pytest.raises(HTTPException, match="503.*ANTHROPIC_API_KEY"):
        run_agent("Hello")
