"""A provider that is busy, away or broken."""

import socket
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.support.cli import wait_until
from tests.support.gateway import serving
from tests.support.model import Error, Raw, say
from tests.support.servers import company_proxy

STREAM = b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
PINGS = [b'event: ping\ndata: {"type": "ping"}\n\n', lambda: time.sleep(0.02)] * 3000


def test_a_long_retry_time_is_one_wait_that_shows_its_end_and_does_not_delay_a_stop(model):
    model.script("app", Error(429, "slow down", {"retry-after": "90"}))
    with serving(model.url) as served:
        waiting = served.send()
        (notice,) = wait_until(lambda: served.run.state.notices)
        assert served.run.state.committed_usd == 0

    ends = [(notice.at + timedelta(seconds=seconds)).astimezone() for seconds in (89, 90)]
    assert notice.text in [f"Waiting until {end:%H:%M:%S}. {model.url} answered 429: slow down" for end in ends]
    assert (waiting.getresponse().status, len(model.requests)) == (409, 1)


def test_nothing_is_bought_for_a_caller_that_left_during_a_wait(serve, model):
    served = serve()
    model.script("app", Error(529), say())
    waiting = served.send()
    wait_until(lambda: model.requests)
    waiting.close()

    wait_until(lambda: served.app.fault)
    assert (len(model.requests), served.run.state.committed_usd) == (1, 0)


def test_a_provider_that_is_away_costs_nothing_and_is_given_up_on_in_the_end(serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        served = serve(f"http://127.0.0.1:{deaf.getsockname()[1]}", gateway={"patience_seconds": 0})
        answer = served.call()

    assert "cannot be reached" in answer.error and answer.headers["x-should-retry"] == "false"
    assert served.run.state.committed_usd == 0


def test_a_spent_credit_balance_is_not_retried_or_blamed_on_the_conversation(serve, model):
    served = serve()
    model.script("app", Error(400, "Your credit balance is too low"))

    assert served.call().headers["x-should-retry"] == "false"
    assert served.app.fault.kind == "provider" and "credit balance" in str(served.app.fault)


@pytest.mark.parametrize(
    "response",
    [
        replace(say(), then="stall"),
        Raw(STREAM, *PINGS),
        Raw(STREAM),
        Raw(STREAM, b'data: {"type": "content_block_delta", "index": 4}\n\n'),
        Raw(b"HTTP/1.0 200 OK\r\n\r\n<html>Sign in to the network</html>"),
        Raw(b'HTTP/1.0 200 OK\r\n\r\n{"content": [], "usage": {"input_tokens": "many"}}'),
    ],
    ids=["silence", "only pings", "empty", "out of order", "a web page", "odd usage"],
)
def test_a_reply_that_goes_wrong_is_noticed_and_can_be_retried(serve, model, response):
    served = serve(gateway={"silence_seconds": 0.5})
    model.script("app", response)

    answer = served.call()

    assert not answer.whole or answer.headers["x-should-retry"] == "true"
    assert served.app.fault.kind == "broken" and served.run.state.unsettled_usd > 0
    assert not served.app.recording.path.exists()


def test_loopback_skips_the_hosts_proxy_and_its_refusal_is_free_and_shows_no_password(serve, model, monkeypatch):
    model.script("app", say())
    with company_proxy({}) as proxy:
        for scheme in ("http", "https"):
            monkeypatch.setenv(f"{scheme}_proxy", f"http://me:secret@127.0.0.1:{proxy.server_port}")
        assert serve().call().status == 200 and proxy.seen == []
        served = serve("https://model.test", gateway={"patience_seconds": 0})

        assert served.call().error == "https://model.test cannot be reached: the proxy answered 403"
    assert served.run.state.committed_usd == 0
