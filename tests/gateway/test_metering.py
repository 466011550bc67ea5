"""Replies in the shapes that the API sends are priced, passed through and recorded. The data is model-written."""

import gzip
import json
import random
import threading

import pytest

from farm.gateway.messages import Assembler, as_stream
from farm.gateway.recording import read_exchanges
from tests.support.gateway import request
from tests.support.model import Raw, say

HEAD = b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\n"
CITATION = {"type": "web_search_result_location", "url": "https://tides.invalid", "cited_text": "High at six"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"type": "web_search_result"}]}


def stream(opening, closing, *blocks):
    """Each block is its start and its deltas. There are pings, and padding inside the JSON."""
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": opening}
    events = [{"type": "message_start", "message": message}]
    for index, (start, *deltas) in enumerate(blocks):
        events += [{"type": "content_block_start", "index": index, "content_block": start}, {"type": "ping"}]
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events += [{"type": "content_block_stop", "index": index}]
    events += [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": closing}]
    lines = [(e["type"], json.dumps(e, ensure_ascii=False)[:-1]) for e in [*events, {"type": "message_stop"}]]
    return "".join(f"event: {kind}\ndata: {data}   }}\n\n" for kind, data in lines).encode()


def text(*pieces):
    return {"type": "text", "text": ""}, *({"type": "text_delta", "text": piece} for piece in pieces)


def tool(kind, name, *pieces):
    start = {"type": kind, "id": name, "name": name, "input": {}}
    return start, *({"type": "input_json_delta", "partial_json": piece} for piece in pieces)


THOUGHT = (
    {"type": "thinking", "thinking": "", "signature": ""},
    {"type": "thinking_delta", "thinking": "Hm."},
    {"type": "signature_delta", "signature": "c2ln"},
)
CACHED = {"input_tokens": 10, "cache_read_input_tokens": 5000, "cache_creation_input_tokens": 300}
# The stream, its content, and its cost in millionths of a dollar.
SHAPES = {
    "text": (
        stream({"input_tokens": 30, "output_tokens": 1}, {"output_tokens": 12}, text("潮", "汐 🌊")),
        [{"type": "text", "text": "潮汐 🌊"}],
        30 * 4 + 12 * 20,
    ),
    "tool calls, with totals at both ends": (
        stream(
            {"input_tokens": 500, "output_tokens": 70},
            {"input_tokens": 500, "output_tokens": 70},
            tool("tool_use", "a", ""),
            tool("tool_use", "b", '{"n"', ": 1}"),
        ),
        [{"type": "tool_use", "id": n, "name": n, "input": given} for n, given in (("a", {}), ("b", {"n": 1}))],
        500 * 4 + 70 * 20,
    ),
    "thinking, and both kinds of cache write": (
        stream(
            CACHED | {"cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}},
            CACHED | {"input_tokens": None, "output_tokens": 40},
            THOUGHT,
        ),
        [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}],
        10 * 4 + 5000 * 0.2 + 100 * 5 + 200 * 8 + 40 * 20,
    ),
    "a search, whose input grows on the way": (
        stream(
            {"input_tokens": 2000, "output_tokens": 1},
            {"input_tokens": 9000, "output_tokens": 300, "server_tool_use": {"web_search_requests": 1}},
            tool("server_tool_use", "s1", '{"query": "tide"}'),
            (FOUND,),
            (*text("At six."), {"type": "citations_delta", "citation": CITATION}),
        ),
        [
            {"type": "server_tool_use", "id": "s1", "name": "s1", "input": {"query": "tide"}},
            FOUND,
            {"type": "text", "text": "At six.", "citations": [CITATION]},
        ],
        9000 * 4 + 300 * 20 + 10_000,
    ),
}
shapes = pytest.mark.parametrize(("sent", "content", "micro_usd"), SHAPES.values(), ids=SHAPES)


@shapes
def test_a_stream_is_priced_by_its_last_usage_whether_or_not_it_is_compressed(serve, model, sent, content, micro_usd):
    served = serve()
    model.script("app", Raw(HEAD, b"\r\n", sent), Raw(HEAD, b"content-encoding: gzip\r\n\r\n", gzip.compress(sent)))

    assert [served.call().body, served.call().body] == [sent, sent]
    assert (served.run.state.cost_usd, served.run.state.unsettled_usd) == (pytest.approx(2 * micro_usd / 1e6), 0)
    assert [exchange.reply["content"] for exchange, _ in read_exchanges(served.app.recording.path)] == [content] * 2


@shapes
def test_a_stream_adds_up_wherever_its_chunks_end_and_so_does_its_replay(sent, content, micro_usd):
    chance, live, replayed, rest = random.Random(micro_usd), Assembler(), Assembler(), sent
    while rest:
        size = chance.randint(1, 9)
        live.feed(rest[:size])
        rest = rest[size:]
    replayed.feed(as_stream(live.message))

    assert live.complete and replayed.complete
    assert live.message["content"] == replayed.message["content"] == content
    assert live.message["usage"] == replayed.message["usage"]


def test_a_reply_that_is_not_streamed_is_priced_too_and_at_the_users_own_price(serve, model):
    served = serve(gateway={"prices": {"house": {"input": 10, "output": 100}}})
    model.script("app", say("whole"))

    assert json.loads(served.call(request(model="house", stream=False)).body)["content"][0]["text"] == "whole"
    assert served.run.state.cost_usd == pytest.approx((100 * 10 + 50 * 100 + 2000 * 1 + 300 * 12.5) / 1e6)


def test_each_event_reaches_the_client_before_the_next_is_sent(serve, model):
    events = [event + b"\n\n" for event in SHAPES["text"][0].split(b"\n\n")[:-1]]
    received = threading.Semaphore(0)
    model.script("app", Raw(HEAD, b"\r\n", *(part for event in events for part in (event, received.acquire))))

    response = serve().send().getresponse()
    for event in events:
        assert response.read(len(event)) == event
        received.release()
