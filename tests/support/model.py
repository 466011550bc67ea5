"""A Messages API on loopback that answers from a script, and keeps its own ledger."""

import json
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-made-up-0123456789abcdef"
ROLES = {
    "You are a product planner": "planner",
    "Before it is judged you fix the criteria": "contract",
    "You are the engineer": "generator",
    "You are the evaluator": "evaluator",
}
# Dollars for a million tokens of claude-opus-5-6.
PRICES = {"input_tokens": 4, "output_tokens": 20, "cache_read_input_tokens": 0.2, "cache_creation_input_tokens": 5}
USAGE = {"input_tokens": 100, "output_tokens": 50, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 300}


@dataclass
class Reply:
    """One turn. `a + b` makes both calls in the same turn."""

    blocks: list
    usage: dict = field(default_factory=lambda: USAGE)
    delay: float = 0
    then: str = ""  # "cut" or "stall": only the stream's opening is sent
    sent_events: int = 2  # how much of it that is
    stop_reason: str = ""

    def __add__(self, other):
        return Reply(self.blocks + other.blocks)

    def using(self, **usage):
        return Reply(self.blocks, USAGE | usage)


@dataclass
class Error:
    status: int
    message: str = "scripted error"
    headers: dict = field(default_factory=dict)
    forever: bool = False


class Raw:
    """A response byte for byte, from its status line on. A part that is a function is called there, and not sent."""

    def __init__(self, *parts):
        self.parts = parts


def say(text="Done."):
    return Reply([{"type": "text", "text": text}])


def call(tool, **arguments):
    return Reply([{"type": "tool_use", "name": tool, "input": arguments}])


def bash(command):
    return call("Bash", command=command)


def write(path, content="text\n"):
    return call("Write", file_path=path if path.startswith("/") else f"/app/{path}", content=content)


def commit(message):
    return bash(f"git add -A && git commit -qm '{message}'")


def browser(code, screenshot=False):
    return call("mcp__farm__browser", code=code, screenshot=screenshot)


def answer(**fields):
    return call("StructuredOutput", **fields)


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or text_of(block.get("content", "")) for block in content)


@dataclass
class Request:
    role: str
    headers: dict
    body: dict
    path: str = ""

    @property
    def new(self):
        """The text of all that follows the model's last turn: tool results, or a prompt."""
        messages = self.body["messages"]
        start = max((i + 1 for i, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        return "\n".join(text_of(message["content"]) for message in messages[start:])

    @property
    def place(self):
        """Where in the script this is. A request that is sent again, even after a resume, has the same place."""
        said = [b for m in self.body["messages"] if m["role"] == "assistant" for b in blocks(m)]
        said = [b.get("id") or b.get("text") for b in said if b.get("text") != "No response requested."]
        return self.role, json.dumps(said) if said else text_of(self.body["messages"][0]["content"])


def as_events(message):
    yield {
        "type": "message_start",
        "message": {**message, "content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}},
    }
    for index, block in enumerate(message["content"]):
        is_text = block["type"] == "text"
        yield {
            "type": "content_block_start",
            "index": index,
            "content_block": block | ({"text": ""} if is_text else {"input": {}}),
        }
        delta = (
            {"type": "text_delta", "text": block["text"]}
            if is_text
            else {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        )
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


class Model:
    """Scripts are by role: planner, contract, generator, evaluator, compaction and app.

    An entry is a Reply, an Error, a Raw, or a function from the Request to one of them.
    """

    def __init__(self, tls=None):
        self.scripts = defaultdict(deque)
        self.requests = []
        self.unscripted = []
        self.ledger_usd = 0.0
        self.key = KEY
        self.closed = threading.Event()
        self._answered = {}
        self._lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (Handler,), {"model": self}))
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.server.handle_error = lambda *_: None  # clients hang up
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, role, *entries):
        self.scripts[role].extend(entries)

    def seen(self, role):
        return [request for request in self.requests if request.role == role]

    def close(self):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def next_entry(self, request):
        with self._lock:
            self.requests.append(request)
            if request.place in self._answered:
                return self._answered[request.place]
            script = self.scripts[request.role]
            if not script:
                self.unscripted.append(request)
                return Error(403, f"The script has no more replies for {request.role}: {request.new[-600:]}")
            entry = script[0] if getattr(script[0], "forever", False) else script.popleft()
            number = len(self.requests)
        entry = entry(request) if callable(entry) else entry
        if isinstance(entry, Reply):
            numbered = [
                b | {"id": f"toolu_{self.server.server_port}_{number:04}_{i}"} if b["type"] == "tool_use" else b
                for i, b in enumerate(entry.blocks)
            ]
            entry = replace(entry, blocks=numbered)
            if not entry.then and request.role != "app":
                self._answered[request.place] = entry
        return entry

    def bill(self, usage):
        with self._lock:
            self.ledger_usd += sum(PRICES[kind] * count for kind, count in usage.items()) / 1e6


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    model: Model

    def log_message(self, *_):
        pass

    def respond(self, status, content_type, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"content-type": content_type, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def fail(self, error):
        body = {"type": "error", "error": {"type": "api_error", "message": error.message}}
        self.respond(error.status, "application/json", json.dumps(body).encode(), error.headers)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        given = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if given != self.model.key:
            return self.fail(Error(401, f"invalid x-api-key {given}"))
        if "count_tokens" in self.path:
            return self.respond(200, "application/json", b'{"input_tokens": 8}')
        system = text_of(body.get("system", ""))
        role = next((role for opening, role in ROLES.items() if opening in system), "app")
        role = "compaction" if self.headers.get("x-claude-code-request-class") == "compaction" else role
        entry = self.model.next_entry(Request(role, dict(self.headers), body, self.path))
        if isinstance(entry, Raw):
            for part in entry.parts:
                part() if callable(part) else self.wfile.write(part)
            return None
        return self.fail(entry) if isinstance(entry, Error) else self.reply(entry, body)

    def reply(self, entry, body):
        time.sleep(entry.delay)
        uses_tools = any(block["type"] == "tool_use" for block in entry.blocks)
        message = {"id": f"msg_{time.monotonic_ns()}", "type": "message", "role": "assistant", "model": body["model"]}
        message |= {
            "content": entry.blocks,
            "stop_reason": entry.stop_reason or ("tool_use" if uses_tools else "end_turn"),
            "usage": entry.usage,
        }
        self.model.bill(entry.usage | {"output_tokens": 1} if entry.then else entry.usage)
        if not body.get("stream"):
            return self.respond(200, "application/json", json.dumps(message).encode())
        self.respond(200, "text/event-stream")
        for event in list(as_events(message))[: entry.sent_events if entry.then else None]:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        if entry.then == "stall":
            self.model.closed.wait(60)
        return None
