"""Every exchange is kept, in linear space, and is paid for once."""

import threading

import pytest

from farm.gateway.recording import normal, read_exchanges
from farm.runs.run import Run
from tests.support.cli import wait_until
from tests.support.gateway import request, serving
from tests.support.model import Reply, bash, say


def conversation(turns):
    """As the CLI sends it: the cache mark moves, content changes form, and one reminder comes again and again."""
    messages = []
    for turn in range(turns):
        messages.append({"role": "system", "content": "The same reminder"})
        block = {"type": "text", "text": f"Result {turn:04} " * 10}
        marked = {"role": "user", "content": [block | {"cache_control": {"type": "ephemeral"}}]}
        yield request(messages=[*messages, marked], system="Long instructions. " * 50)
        messages += [{"role": "user", "content": block["text"]}, {"role": "assistant", "content": f"Turn {turn:04}"}]


def test_a_recording_grows_linearly_and_gives_back_every_request(model):
    bodies, sizes, run = list(conversation(120)), [], None
    model.script("app", *[say()] * len(bodies))
    for start in (0, 40, 80):  # a new controller each time
        with serving(model.url, run) as served:
            for body in bodies[start : start + 40]:
                served.call(body)
        run = Run(served.run.folder)
        sizes.append(served.app.recording.path.stat().st_size)

    assert sizes[2] - sizes[1] == pytest.approx(sizes[1] - sizes[0], rel=0.02)
    assert sizes[2] < 1000 * len(bodies)
    recorded = [body for _, body in read_exchanges(served.app.recording.path)]
    assert recorded == [body | {"messages": list(map(normal, body["messages"]))} for body in bodies]


def test_a_replay_needs_no_provider_and_says_when_it_has_no_reply(model):
    model.script("app", say("first"), say("second"), say("the app's"))
    with serving(model.url) as live, live.agent() as agent:
        for text, token in (("one", agent.token), ("two", agent.token), ("question", None)):
            live.call(request(text), token)

    with serving(None, Run(live.run.folder)) as replay, replay.agent() as agent:
        assert b"the app's" in replay.call(request("question", stream=False)).body
        assert b"first" in replay.call(request("tool output varies"), agent.token).body
        assert b"second" in replay.call(request("two"), agent.token).body
        for token in (agent.token, None):
            assert replay.call(request("three"), token).error == "The recording has no reply to this request."
    assert len(model.requests) == 3 and replay.run.state.cost_usd == pytest.approx(model.ledger_usd)


def test_an_agent_that_asks_again_gets_the_reply_that_was_on_its_way(serve, model):
    served, release = serve(), threading.Event()
    model.script("app", lambda _: release.wait(60) and say("slow"), say("next"))
    with served.agent() as agent:
        abandoned = served.send(token=agent.token)
        wait_until(lambda: model.requests)
        abandoned.close()
        again = served.send(token=agent.token)
        served.call(token="a round trip, so that the gateway has seen both")
        release.set()

        assert b"slow" in again.getresponse().read()
        assert b"next" in served.call(token=agent.token).body
    assert (len(model.requests), agent.turn) == (2, 2)


def test_a_whole_tool_call_in_a_broken_reply_is_recorded_since_the_agent_runs_it(serve, model):
    served = serve()
    model.script("app", Reply((bash("whole") + bash("half")).blocks, then="cut", sent_events=6))
    with served.agent() as agent:
        assert not served.call(token=agent.token).whole

    ((exchange, _),) = read_exchanges(agent.recording.path)
    assert [block["input"] for block in exchange.reply["content"]] == [{"command": "whole"}]
    assert agent.turn == 1
