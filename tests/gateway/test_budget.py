"""The budget is a ceiling, whoever calls and however the calls end."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from farm.runs.run import Run
from tests.support.cli import wait_until
from tests.support.gateway import request, serving
from tests.support.model import PRICES, Error, Raw, Reply, say

DOLLAR = request(max_tokens=50_000)  # reserves a little over a dollar


def test_a_call_that_might_not_fit_is_refused_before_it_is_made(serve, model):
    served = serve(budget=2.5)
    model.script("app", *[say().using(output_tokens=50_000)] * 3)

    *paid, refused = [served.call(DOLLAR) for _ in range(3)]

    assert [answer.status for answer in paid] == [200, 200] and len(model.requests) == 2
    assert (refused.status, refused.headers["x-should-retry"]) == (402, "false")
    assert refused.error == "$2.00 is used of the $2.5 budget, and the next call could cost $1.01."


def test_what_is_held_back_is_out_of_reach_of_the_generator_and_its_app_but_not_of_the_evaluator(serve, model):
    served = serve(budget=2)
    model.script("app", say())
    with served.agent(held_back=1) as generator:
        assert "$1.00 is kept for judging" in served.call(DOLLAR, generator.token).error
        assert served.call(DOLLAR).status == 402
    with served.agent("evaluator") as evaluator:
        assert served.call(DOLLAR, evaluator.token).status == 200


def test_a_call_waits_for_room_that_another_has_only_reserved(serve, model):
    served, release = serve(budget=1.5), threading.Event()
    model.script("app", lambda _: release.wait(60) and say(), say())
    first = served.send(DOLLAR)
    wait_until(lambda: model.requests)
    second = served.send(DOLLAR)
    assert served.call(request(max_tokens=100_000)).status == 402  # this one could never fit
    assert len(model.requests) == 1
    release.set()

    assert [first.getresponse().status, second.getresponse().status] == [200, 200]


def test_a_reply_that_breaks_off_counts_at_its_most_apart_from_the_cost_and_across_a_resume(model):
    model.script("app", replace(say(), then="cut"))
    with serving(model.url, budget=1.5) as served:
        assert not served.call(DOLLAR).whole
    with serving(model.url, Run(served.run.folder)) as resumed:
        assert resumed.call(DOLLAR).status == 402

    assert resumed.run.state.cost_usd == pytest.approx(model.ledger_usd)
    assert resumed.run.state.unsettled_usd == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize("seed", range(6))
def test_concurrent_and_broken_calls_never_cost_more_than_is_counted_or_allowed(model, seed):
    chance, worst = random.Random(seed), []

    def provider(seen):
        """Bills as much as it may. Where a reply is lost, it has still done all the work."""
        own = random.Random(seen.body["metadata"]["user_id"])
        usage = {own.choice(list(PRICES)): len(seen.new)}
        usage["output_tokens"] = own.choice([1, seen.body["max_tokens"] // 2, seen.body["max_tokens"]])
        ending = own.choice(["whole"] * 4 + ["cut", "no answer", "garbled", "refused"])
        if ending == "refused":
            return Error(own.choice([400, 403, 529]))
        worst.append(sum(PRICES[kind] * count for kind, count in usage.items()) / 1e6)
        if ending in ("no answer", "garbled"):
            return Raw(b"HTTP/1.0 200 OK\r\n\r\n[1" * (ending == "garbled"))
        return Reply(say().blocks, usage, own.random() / 50, "cut" * (ending == "cut" and seen.body["stream"]))

    def client(body):
        if body["max_tokens"] % 5:
            return served.call(body).status
        return served.send(body).close()  # it leaves without its reply

    budget, totals = chance.uniform(1, 4), []
    bodies = [
        request(
            "x" * chance.randint(1, 20_000),
            max_tokens=chance.randint(1, 20_000),
            stream=chance.random() < 0.8,
            metadata={"user_id": f"{seed}-{number}"},
        )
        for number in range(60)
    ]
    model.script("app", *[provider] * len(bodies))
    with serving(model.url, budget=budget, gateway={"patience_seconds": 0}) as served, ThreadPoolExecutor(8) as pool:
        served.run.listeners.append(lambda _: totals.append(served.run.state.committed_usd))
        statuses = set(pool.map(client, bodies))

    state = Run(served.run.folder).state
    assert {200, 402} <= statuses and not state.reservations
    assert state.cost_usd == pytest.approx(model.ledger_usd)
    assert sum(worst) - 1e-9 <= state.committed_usd <= max(totals) <= budget
