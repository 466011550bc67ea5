"""The Messages API as containers see it: their own tokens in, a recorded or a paid reply out."""

import asyncio
import gc
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from aiohttp import web

import farm
from farm.errors import FarmError
from farm.gateway import policy, prices
from farm.gateway.caller import Caller, Refusal
from farm.gateway.client import Client, error_response
from farm.gateway.messages import Json, gist, parse
from farm.gateway.recording import Exchange, Recording, app_key
from farm.gateway.relay import BrokenReply, Relay
from farm.gateway.upstream import Upstream
from farm.runs.events import Acted, Replayed
from farm.runs.run import Run
from farm.text import one_line

MAX_REQUEST_BYTES = 32 << 20  # the API's own limit
DRAIN_S = 20
APP_CALLS_AT_ONCE = 16


class Gateway:
    def __init__(self, run: Run, relay: Relay | None) -> None:
        self.run, self.relay = run, relay
        self._recordings: WeakValueDictionary[str, Recording] = WeakValueDictionary()
        self.app = Caller("app", "inputs", self.recording("app"))
        self.observers: list[Callable[[Caller, Json], None]] = []  # see each request of an agent
        self._callers = {self.app.token: self.app}
        self._calls: set[asyncio.Task[object]] = set()
        # An agent's calls take turns, so that a retry gets the reply that is on its way and does not pay again.
        self._places: dict[Path, asyncio.Semaphore] = defaultdict(asyncio.Semaphore)
        self._places[self.app.recording.path] = asyncio.Semaphore(APP_CALLS_AT_ONCE)

    def recording(self, conversation: str) -> Recording:
        """One writer for each file: a call from a lost container may still be in flight."""
        path = self.run.recordings / f"{conversation}.jsonl"
        return self._recordings.get(conversation) or self._recordings.setdefault(conversation, Recording(path))

    @contextmanager
    def admit(self, caller: Caller) -> Iterator[None]:
        self._callers[caller.token] = caller
        self.app.held_back = caller.held_back
        try:
            yield
        finally:
            del self._callers[caller.token]
            self.app.held_back = 0

    async def drain(self) -> None:
        """Give calls in flight a while to finish, so that what they cost is known and their replies are kept."""
        if self._calls:
            await asyncio.wait(self._calls, timeout=DRAIN_S)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        token = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (caller := self._callers.get(token)):
            return error_response(401, "This token is not valid now.")
        if request.method != "POST" or request.path_qs not in ("/v1/messages", "/v1/messages?beta=true"):
            return error_response(409, "The gateway serves only POST /v1/messages.")
        if task := asyncio.current_task():
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
        client = Client(request)
        async with self._places[caller.recording.path]:
            try:
                await self.take(caller, client)
            except (Refusal, FarmError) as error:
                caller.fault = error if isinstance(error, Refusal) else Refusal("farm", str(error))
                caller.fault.__cause__ = error
                if not client.response.prepared:
                    return error_response(caller.fault.status, str(error))
                client.hang_up()
        return client.response

    async def take(self, caller: Caller, client: Client) -> None:
        request = client.request
        try:
            raw = await request.read()
            demand = policy.demand(body := parse(raw), len(raw), list(self.run.settings.gateway.server_tools))
        except web.HTTPRequestEntityTooLarge as error:
            raise Refusal("request", f"A request is over the limit of {MAX_REQUEST_BYTES >> 20} MB.", 413) from error
        except (ValueError, RecursionError, policy.NotAllowed) as error:
            raise Refusal("request", str(error)[:300]) from error
        except ConnectionError:
            return
        kind = app_key(body) if caller is self.app else request.headers.get("x-claude-code-request-class", "main")[:20]
        if caller.hold and kind == "main":
            client.hold = asyncio.ensure_future(caller.hold(body))
        try:
            await self.answer(caller, kind, client, body, demand)
        finally:
            if client.hold:
                await client.hold

    async def answer(self, caller: Caller, kind: str, client: Client, body: Json, demand: policy.Demand) -> None:
        step, streaming = caller.step, bool(body.get("stream"))
        if caller is self.app:
            found = None if self.relay else caller.recording.by_key(kind, step)
            recorded = (found, 0) if found else None
        else:
            for observe in self.observers:
                observe(caller, body)
            # A step that is done again gets the replies that it has already paid for.
            recorded = caller.recording.at_turn(step, caller.turn, kind)
        if recorded:
            exchange, turn = recorded
            await client.write_whole(exchange.reply, streaming)
            if not self.relay:
                self.run.append(
                    Replayed(step=step, recorded_usd=exchange.usd, tokens=prices.tokens(exchange.reply["usage"]))
                )
        elif self.relay:
            turn = caller.turn + 1 if caller.turn >= caller.recording.turns(step) else caller.turn
            try:
                reply, usd = await self.relay.call(caller, client, body, demand)
            except BrokenReply as broken:
                if broken.whole_part and client.served and caller is not self.app:
                    caller.recording.add(Exchange(step, kind, broken.usd, broken.whole_part), body)
                    self.count_turn(caller, kind, broken.whole_part, turn)
                raise
            caller.recording.add(exchange := Exchange(step, kind, usd, reply), body)
            if not client.response.prepared:
                await client.write_whole(reply, streaming)
        else:
            raise Refusal("unrecorded", "The recording has no reply to this request.")
        if client.served and caller is not self.app:
            self.count_turn(caller, kind, exchange.reply, turn)

    def count_turn(self, caller: Caller, kind: str, reply: Json, turn: int) -> None:
        caller.turn, caller.fault = turn, None
        caller.context_tokens = sum(prices.tokens(reply["usage"]).model_dump().values())
        self.report(caller, kind, reply)

    def report(self, caller: Caller, kind: str, reply: Json) -> None:
        if kind == "compaction":
            return self.run.notice("compaction", f"The {caller.role}'s conversation was compacted.")
        for block in reply["content"]:
            if block["type"] == "tool_use":
                tool, text = gist(block)
                self.run.append(Acted(role=caller.role, tool=tool, text=one_line(text, 160)))
            elif block["type"] == "text" and block["text"].strip():
                self.run.append(Acted(role=caller.role, tool="", text=one_line(block["text"], 300)))
        return None


@asynccontextmanager
async def serve(run: Run, upstream: Upstream | None, socket: Path) -> AsyncIterator[Gateway]:
    """With no upstream, every reply must come from the run's recordings."""
    gc.set_threshold(farm.GC_THRESHOLD)
    async with AsyncExitStack() as stack:
        relay = None
        if upstream:
            session = await stack.enter_async_context(upstream.session(run.settings.gateway.silence_seconds))
            relay = Relay(run, upstream, session)
        gateway = Gateway(run, relay)
        application = web.Application(client_max_size=MAX_REQUEST_BYTES)
        application.router.add_route("*", "/{path:.*}", gateway.handle)
        runner = web.AppRunner(application, access_log=None, read_bufsize=4 << 20, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.UnixSite(runner, socket).start()
        try:
            yield gateway
        finally:
            if relay:
                relay.closing.set()
            with suppress(asyncio.CancelledError):  # a second Ctrl-C does not wait
                await gateway.drain()
