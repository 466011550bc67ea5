"""One paid call: reserve its cost, wait out a busy provider, pass the reply through, settle."""

import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

import aiohttp
from aiohttp import web

from farm.errors import BadInput
from farm.gateway import prices
from farm.gateway.caller import Caller, Refusal
from farm.gateway.messages import Assembler, Json
from farm.gateway.policy import Demand
from farm.gateway.upstream import Upstream
from farm.runs.events import Reserved, Settled, now
from farm.runs.run import Run

BUSY = (408, 429, 500, 502, 503, 504, 529)
UNSTREAMED_LIMIT_S = 900
BROKEN = (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError)


class Relay:
    def __init__(self, run: Run, upstream: Upstream, session: aiohttp.ClientSession) -> None:
        self.run, self.upstream, self.session = run, upstream, session
        self.closing = asyncio.Event()

    async def call(
        self,
        caller: Caller,
        request: web.Request,
        body: Json,
        demand: Demand,
        forward: Callable[[bytes], Awaitable[None]],
    ) -> tuple[Json, float]:
        """The whole reply and its cost. A streamed one also goes to `forward` as it arrives."""
        try:
            tariff = prices.tariff(body["model"], self.run.settings.gateway.prices)
        except BadInput as error:
            raise Refusal("request", str(error)) from error
        deadline, pause = time.monotonic() + self.run.settings.gateway.patience_seconds, 1.0
        while True:
            reservation = self.reserve(caller, body["model"], tariff.most(demand))
            path, limit = request.path_qs, None if body.get("stream") else UNSTREAMED_LIMIT_S
            try:
                response = await self.upstream.post(self.session, path, request.headers, await request.read(), limit)
            except (aiohttp.ClientError, TimeoutError) as error:
                # Without a connection nothing was asked. After one, the provider may have done the work.
                unsent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
                self.run.append(Settled(call=reservation.call, usd=0, unsettled_usd=0 if unsent else reservation.usd))
                if not unsent:
                    raise Refusal("broken", f"{self.upstream.url} did not answer: {error!r}", 502) from error
                problem, wait = f"{self.upstream.url} cannot be reached", pause
            else:
                async with response:
                    if response.status == 200:
                        return await self.read_reply(response, reservation, tariff, demand, forward)
                    self.run.append(Settled(call=reservation.call, usd=0))
                    problem, wait = await self.busy_or_refused(response, pause)
            await self.wait(problem, wait, deadline)
            pause = min(60, pause * random.uniform(1.6, 2.4))

    def reserve(self, caller: Caller, model: str, usd: float) -> Reserved:
        state = self.run.state
        if state.committed_usd + usd > state.budget - caller.held_back:
            kept = f", of which ${caller.held_back:.2f} is kept for judging" if caller.held_back else ""
            message = (
                f"${state.committed_usd:.2f} is used of the ${state.budget:g} budget{kept}, "
                f"and the next call could cost ${usd:.2f}."
            )
            raise Refusal("budget", message, 402)
        reservation = Reserved(call=state.calls, step=caller.step, role=caller.role, model=model, usd=usd)
        self.run.append(reservation)
        return reservation

    async def busy_or_refused(self, response: aiohttp.ClientResponse, pause: float) -> tuple[str, float]:
        complaint = await self.upstream.complaint(response)
        problem = f"{self.upstream.url} answered {response.status}: {complaint}"
        if response.status == 401:
            raise Refusal("key", self.upstream.rejected_key(complaint), 401)
        if response.status in (400, 413) and "credit balance" not in complaint:
            # Passed on as it is: the CLI answers some of these by compacting, or by dropping a beta.
            raise Refusal("request", complaint, response.status)
        if response.status not in BUSY:
            raise Refusal("provider", problem)
        asked = response.headers.get("retry-after", "")
        return problem, max(float(asked), pause) if asked.isdigit() else pause

    async def wait(self, problem: str, seconds: float, deadline: float) -> None:
        if time.monotonic() + seconds <= deadline:
            until = (now() + timedelta(seconds=seconds)).astimezone()
            self.run.notice("wait", f"{problem}. Waiting until {until:%H:%M:%S}.")
            try:
                await asyncio.wait_for(self.closing.wait(), seconds)
            except TimeoutError:
                return
        raise Refusal("provider", problem)

    async def read_reply(
        self,
        response: aiohttp.ClientResponse,
        reservation: Reserved,
        tariff: prices.Tariff,
        demand: Demand,
        forward: Callable[[bytes], Awaitable[None]],
    ) -> tuple[Json, float]:
        reply = Assembler()
        try:
            if response.content_type == "text/event-stream":
                async for chunk in response.content.iter_any():
                    reply.feed(chunk)
                    await forward(chunk)
            else:
                reply.message = json.loads(await response.read())
                reply.complete = True
        except BROKEN as error:
            reply.error = repr(error)
        finally:
            usage = reply.message.get("usage") if isinstance(reply.message, dict) else None
            usd = tariff.cost(usage) if usage else 0
            if not usage:
                unsettled = reservation.usd
            elif reply.message.get("stop_reason"):
                unsettled = 0
            else:
                at_most = tariff.cost({**usage, "output_tokens": demand.output_tokens})
                unsettled = max(0, (reservation.usd if demand.server_tool_uses else at_most) - usd)
            self.run.append(
                Settled(call=reservation.call, usd=usd, tokens=prices.tokens(usage or {}), unsettled_usd=unsettled)
            )
        if not (reply.complete and usage):
            raise Refusal(
                "broken", f"A reply from {self.upstream.url} broke off: {reply.error or 'it ended early'}", 502
            )
        return reply.message, usd
