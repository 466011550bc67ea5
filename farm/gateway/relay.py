"""One paid call: reserve its cost, wait out a busy provider, pass the reply through, settle."""

import asyncio
import json
import random
import time
from datetime import timedelta

import aiohttp

from farm.errors import BadInput
from farm.gateway import prices
from farm.gateway.caller import Caller, Refusal
from farm.gateway.client import Client
from farm.gateway.ledger import Charge, Ledger
from farm.gateway.messages import Assembler, Json
from farm.gateway.policy import Demand
from farm.gateway.upstream import Upstream
from farm.runs.events import now
from farm.runs.run import Run

BUSY = (408, 429, 500, 502, 503, 504, 529)
UNSTREAMED_LIMIT_S = 900
PINGS_ONLY = 3  # times the silence that is put up with
UNSENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
BROKEN = (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError, AttributeError)


class Busy(Exception):
    """Nothing was billed, and the same request may work later."""

    def __init__(self, problem: str, retry_after: float = 0) -> None:
        super().__init__(problem)
        self.retry_after = retry_after


class BrokenReply(Refusal):
    def __init__(self, message: str, whole_part: Json, usd: float) -> None:
        super().__init__("broken", message, 502)
        self.whole_part, self.usd = whole_part, usd


class Relay:
    def __init__(self, run: Run, upstream: Upstream, session: aiohttp.ClientSession) -> None:
        self.run, self.upstream, self.session = run, upstream, session
        self.settings, self.ledger = run.settings.gateway, Ledger(run)
        self.closing = asyncio.Event()

    async def call(self, caller: Caller, client: Client, body: Json, demand: Demand) -> tuple[Json, float]:
        """The whole reply and its cost. A streamed one also goes to the client as it arrives."""
        try:
            tariff = prices.tariff(body["model"], self.settings.prices)
        except BadInput as error:
            raise Refusal("request", str(error)) from error
        deadline, pause = time.monotonic() + self.settings.patience_seconds, 1.0
        while True:
            charge = await self.ledger.reserve(caller, body["model"], tariff, demand)
            try:
                with self.ledger.settling(charge):
                    async with await self.send(client, bool(body.get("stream")), charge) as response:
                        if response.status == 200:
                            return await self.read_reply(response, client, charge), charge.usd
                        charge.waive()
                        raise await self.busy_or_refused(response)
            except Busy as busy:
                await self.wait(str(busy), max(busy.retry_after, pause), deadline)
            pause = min(60, pause * random.uniform(1.6, 2.4))

    async def send(self, client: Client, streaming: bool, charge: Charge) -> aiohttp.ClientResponse:
        request, limit = client.request, None if streaming else UNSTREAMED_LIMIT_S
        if client.has_left:  # while it waited: nobody would use the reply
            charge.waive()
            raise Refusal("broken", "The caller left before its call was made.", 502)
        try:
            return await self.upstream.post(self.session, request.path_qs, request.headers, await request.read(), limit)
        except UNSENT as error:
            charge.waive()
            raise Busy(f"{self.upstream.url} cannot be reached: {self.upstream.describe(error)}") from error
        except (aiohttp.ClientError, TimeoutError) as error:  # the provider may have done the work
            message = f"{self.upstream.url} did not answer: {self.upstream.describe(error)}"
            raise Refusal("broken", message, 502) from error

    async def busy_or_refused(self, response: aiohttp.ClientResponse) -> Busy | Refusal:
        complaint = await self.upstream.complaint(response)
        problem = f"{self.upstream.url} answered {response.status}: {complaint}"
        if response.status == 401:
            return Refusal("key", self.upstream.rejected_key(complaint), 401)
        if response.status in (400, 413) and "credit balance" not in complaint:
            # Passed on as it is: the CLI answers some of these by compacting, or by dropping a beta.
            return Refusal("request", complaint, response.status)
        if response.status not in BUSY:
            return Refusal("provider", problem)
        asked = response.headers.get("retry-after", "")
        return Busy(problem, float(asked) if asked.isdecimal() else 0)

    async def wait(self, problem: str, seconds: float, deadline: float) -> None:
        if time.monotonic() + seconds <= deadline:
            until = (now() + timedelta(seconds=seconds)).astimezone()
            self.run.notice("wait", f"Waiting until {until:%H:%M:%S}. {problem}")
            try:
                await asyncio.wait_for(self.closing.wait(), seconds)
            except TimeoutError:
                return
        raise Refusal("provider", problem)

    async def read_reply(self, response: aiohttp.ClientResponse, client: Client, charge: Charge) -> Json:
        reply, problem = Assembler(), "it ended early"
        try:
            try:
                if response.content_type == "text/event-stream":
                    await self.pass_through(response, reply, client)
                else:
                    reply.message, reply.complete = dict(json.loads(await response.read())), True
            finally:
                charge.meter(reply.message)
        except BROKEN as error:
            problem = self.upstream.describe(error)
        if reply.complete and any(charge.tokens.model_dump().values()) and "content" in reply.message:
            await client.finish()
            return reply.message
        message = f"A reply from {self.upstream.url} broke off: {self.upstream.without_key(reply.error) or problem}"
        raise BrokenReply(message, reply.whole_part(), charge.usd)

    async def pass_through(self, response: aiohttp.ClientResponse, reply: Assembler, client: Client) -> None:
        progressed = time.monotonic()
        async for chunk in response.content.iter_any():
            before = reply.events
            if lines := reply.feed(chunk):
                await client.write(lines)
            if reply.error:
                return
            if reply.events > before:
                progressed = time.monotonic()
            elif time.monotonic() - progressed > PINGS_ONLY * self.settings.silence_seconds:
                raise TimeoutError("only pings came")
