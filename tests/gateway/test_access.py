"""What the gateway passes on, and that the key goes one way only."""

import json

import pytest

from tests.support.gateway import request
from tests.support.model import KEY, Error, Raw, say

IMAGE_BY_ADDRESS = {"type": "image", "source": {"type": "url", "url": "https://pictures.invalid/a.png"}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
STREAM = b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"


def test_a_token_is_swapped_for_the_key_and_the_request_is_left_intact(serve, model):
    served = serve(f"{model.url}/team/a")
    model.script("app", say())
    body = request([{"type": "text", "text": "Half an emoji: \ud83c", "cache_control": {"type": "ephemeral"}}])

    answer = served.call(body, path="/v1/messages?beta=true", headers={"anthropic-beta": "effort", "cookie": "a=b"})

    (seen,) = model.requests
    assert (answer.status, seen.path, seen.body) == (200, "/team/a/v1/messages?beta=true", body)
    assert (seen.headers["x-api-key"], seen.headers["anthropic-beta"]) == (KEY, "effort")
    assert "cookie" not in seen.headers and served.app.token not in str(seen.headers)


def test_a_token_works_only_while_its_agent_does_and_only_in_its_own_run(serve, model):
    served, other = serve(), serve()
    model.script("app", say())
    with served.agent("evaluator") as evaluator:
        assert other.call(token=evaluator.token).status == 401
        assert served.call(token=evaluator.token).status == 200

    for token in (evaluator.token, other.app.token, KEY, "guess"):
        answer = served.call(token=token)
        assert (answer.status, answer.headers["x-should-retry"]) == (401, "false")
    assert len(model.requests) == 1


def test_the_app_cannot_pass_for_an_agent_or_read_its_replies(serve, model):
    served = serve()
    model.script("app", say("for the evaluator"), say("for the app"))
    with served.agent("evaluator") as evaluator:
        served.call(token=evaluator.token)
        answer = served.call(headers={"x-claude-code-request-class": "main"})

    assert b"for the app" in answer.body and evaluator.turn == 1
    events = map(json.loads, served.run.journal.read_text().splitlines())
    assert [event["role"] for event in events if event["type"] == "reserved"] == ["evaluator", "app"]


def test_only_the_messages_path_is_served(serve, model):
    served = serve()
    paths = ("/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/messages?x=1", "//v1/messages")

    assert {served.call(path=path).status for path in paths} | {served.call(method="GET").status} == {409}
    assert model.requests == []


def test_what_could_reach_the_network_or_has_no_bounded_cost_is_refused(serve, model):
    served = serve()
    refused = [
        (request(mcp_servers=[]), "`mcp_servers`"),
        (request(speed="fast"), "`speed`"),
        (request(tools=[SEARCH | {"max_uses": 1}]), "gateway.server_tools"),
        (request([{"type": "tool_result", "content": [IMAGE_BY_ADDRESS]}]), "not by address"),
        (request(context_management={"edits": [{"type": "compact_20260112"}]}), "compaction"),
        (request(model="no-such-model"), "no known price"),
        (request(max_tokens=-1), "positive max_tokens"),
        (request(messages=7), "not a Messages API request"),
        (b"[]", "not a Messages API request"),
        (b"\xff{", "decode"),
        (b"[" * 200_000, "recursion"),
        (b" " * (33 << 20), "limit of 32 MB"),
    ]
    for body, reason in refused:
        assert reason in served.call(body).error
    assert (model.requests, served.run.state.committed_usd) == ([], 0)


def test_a_server_tool_can_be_allowed_if_its_uses_are_bounded(serve, model):
    served = serve(gateway={"server_tools": ["web_search"]})
    model.script("app", say())

    assert "needs max_uses" in served.call(request(tools=[SEARCH])).error
    assert served.call(request(tools=[SEARCH | {"max_uses": 2}])).status == 200


@pytest.mark.parametrize(
    "response",
    [
        Error(401, f"{KEY} is revoked"),
        Error(400, f"bad header {KEY}"),
        Raw(b"this is not HTTP\r\n\r\n"),
        Raw(STREAM, b'event: error\ndata: {"type": "error", "error": {"message": "%b"}}\n\n' % KEY.encode()),
    ],
    ids=["401", "400", "garbled", "error event"],
)
def test_no_failure_shows_the_key(serve, model, response):
    served = serve()
    model.script("app", response)

    answer = served.call()

    assert served.app.fault
    assert KEY.encode() not in answer.body + str(served.app.fault).encode() + served.stored()


def test_a_redirect_does_not_take_the_key_elsewhere(serve, model):
    served = serve()
    model.script("app", Error(307, headers={"location": f"{model.url}/elsewhere"}))

    assert "answered 307" in served.call().error
    assert len(model.requests) == 1
