"""The real gateway and package proxy on their sockets, called as a container would call them."""

import asyncio
import json
import socket
import threading
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException

from farm.gateway.caller import Caller
from farm.gateway.upstream import Upstream
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.events import Started, StepStarted
from farm.settings.model import Settings
from farm.site import open_site
from tests.support.model import KEY, ROLES

STEP = "build-1"
GENERATOR = next(opening for opening, role in ROLES.items() if role == "generator")


def request(text="Hello", **fields):
    messages = [{"role": "user", "content": text}]
    return {"model": "claude-opus-5-6", "max_tokens": 1000, "stream": True, "messages": messages, **fields}


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes
    whole: bool

    @property
    def error(self):
        return json.loads(self.body)["error"]["message"]


class Served:
    def __init__(self, loop, run, upstream):
        self.loop, self.run, self.scope = loop, run, AsyncExitStack()
        self.site = self.enter(open_site(run, upstream, partial(run.notice, "refused")))
        self.gateway, self.app = self.site.gateway, self.site.gateway.app
        self.app.step = STEP

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def enter(self, context):
        """It is left when serving ends."""
        return self.wait(self.scope.enter_async_context(context))

    @contextmanager
    def agent(self, role="generator", **options):
        caller = Caller(role, STEP, self.gateway.recording(role), **options)
        with self.gateway.admit(caller):
            yield caller

    def connect(self, name):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.site.sockets / name))
        return connection

    def send(self, body=None, token=None, path="/v1/messages", method="POST", headers=None):
        connection = HTTPConnection("gateway")
        connection.sock = self.connect("model")
        content = body if isinstance(body, bytes) else json.dumps(body or request()).encode()
        connection.request(method, path, content, {"x-api-key": token or self.app.token, **(headers or {})})
        return connection

    def call(self, *arguments, **options):
        connection, body, whole = self.send(*arguments, **options), b"", True
        response = connection.getresponse()
        try:
            while chunk := response.read1():
                body += chunk
        except (HTTPException, ConnectionError):
            whole = False
        connection.close()
        self.wait(asyncio.sleep(0))  # the gateway settles a call after its reply, with no pause between
        return Answer(response.status, dict(response.headers), body, whole)

    def notices(self, topic):
        return [notice.text for notice in self.run.state.notices if notice.topic == topic]

    def stored(self):
        return b"".join(path.read_bytes() for path in self.run.folder.rglob("*") if path.is_file())


@contextmanager
def serving(url, run=None, **settings):
    """A new run under FARM_HOME, or `run` again. With no `url`, replies come from its recordings."""
    with ExitStack() as stack:
        if not run:
            run, lock = create(Submission(Brief(prompt="A notes app", settings=Settings(**settings))))
            stack.enter_context(lock)
        run.append(Started(budget=run.state.budget, versions={}))
        run.append(StepStarted(step=STEP, role="generator"))
        loop = stack.enter_context(asyncio.Runner()).get_loop()
        (thread := threading.Thread(target=loop.run_forever)).start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        served = Served(loop, run, Upstream(url, "ANTHROPIC_API_KEY", KEY) if url else None)
        stack.callback(lambda: served.wait(served.scope.aclose()))
        yield served
