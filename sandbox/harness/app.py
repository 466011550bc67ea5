"""`app`: everything that a check needs besides the page itself."""

import io
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Protocol

from playwright.sync_api import APIResponse, BrowserContext, ConsoleMessage, Error, Locator, Page, Request, Response

from .crowding import slowdown
from .sound import TAP, Sound

TIMEOUT_MS = 5000
CONTEXT_OPTIONS: dict[str, Any] = {
    "viewport": {"width": 1280, "height": 800},
    "permissions": ["microphone", "camera", "clipboard-read", "clipboard-write"],
}
Point = tuple[float, float]


def launch_options() -> dict[str, Any]:
    """The system's Chromium if there is one, else Playwright's own."""
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium-headless-shell") or shutil.which("chromium")
    fakes = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    return {"executable_path": browser, "args": [*fakes, "--no-proxy-server"]}


class Backend(Protocol):
    url: str
    database_url: str

    def restart(self) -> None: ...
    def log(self) -> str: ...


class App:
    def __init__(self, backend: Backend, new_context: Callable[[], BrowserContext]) -> None:
        self.backend, self.url = backend, backend.url
        self.contexts: list[BrowserContext] = []
        self.errors: list[str] = []  # uncaught exceptions and 5xx answers: these fail a check
        self.expected: list[str] = []
        self.contacted = False
        self._new_context = new_context
        self._warnings: list[str] = []
        self._pending: set[Request] = set()
        self._restarting = False
        self._context = self._open_context()

    @cached_property
    def page(self) -> Page:
        return self._context.new_page()

    def second_user(self) -> Page:
        """A page in another browser profile: no cookies, no local storage."""
        return self._open_context().new_page()

    def api(self, method: str, path: str, json: Any = None, *, user: Page | None = None, **options: Any) -> APIResponse:
        """Call the app's API with the cookies of `page`, or of another user's page."""
        context = user.context if user else self._context
        response = context.request.fetch(path, method=method, data=json, **{"timeout": 90_000, **options})
        self._note_status(method, response.url, response.status)
        return response

    def sql(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        """Read the database. Parameters are written %s."""
        import psycopg.rows

        with psycopg.connect(self.backend.database_url, row_factory=psycopg.rows.dict_row) as connection:
            connection.read_only = True
            # A prepared query is a single statement, so it cannot end the read-only transaction and go on.
            return connection.execute(query, parameters or None, prepare=True).fetchall()

    def restart(self) -> None:
        """Restart the backend, which loses whatever it keeps only in memory."""
        self.settle()
        self._restarting = True
        self.backend.restart()
        self.settle()
        self._restarting = False

    def drag(self, start: Locator | Point, *path: Locator | Point, within: Locator | None = None) -> None:
        """Press, move through each place, release. Points are relative to `within`, else to the viewport."""
        anchors = [place for place in (within, start, *path) if isinstance(place, Locator)]
        if anchors:
            anchors[0].scroll_into_view_if_needed()
        mouse = (anchors[0].page if anchors else self.page).mouse
        mouse.move(*_position(start, within))
        mouse.down()
        for place in path:
            mouse.move(*_position(place, within), steps=10)
        mouse.up()

    def hold(self, *keys: str, seconds: float = 0.5) -> None:
        for key in keys:
            self.page.keyboard.down(key)
        self.page.wait_for_timeout(seconds * 1000)
        for key in keys:
            self.page.keyboard.up(key)

    def pixels(self, element: Locator, *points: Point) -> list[tuple[int, ...]]:
        """The RGB colours that a person sees at these points of an element, such as a canvas."""
        from PIL import Image

        picture = Image.open(io.BytesIO(element.screenshot(scale="css"))).convert("RGB")
        if outside := [(x, y) for x, y in points if not (0 <= x < picture.width and 0 <= y < picture.height)]:
            raise AssertionError(f"{outside[0]} is outside the element, which is {picture.width} by {picture.height}")
        return [tuple(picture.crop((int(x), int(y), int(x) + 1, int(y) + 1)).tobytes()) for x, y in points]

    @contextmanager
    def listen(self, seconds: float = 0.6) -> Iterator[Sound]:
        """Hear the page during the block, and for `seconds` after it."""
        sound = Sound()
        self.page.wait_for_timeout(250)  # what played just before is still in the analyser's window
        self.page.evaluate("__sound()")
        yield sound
        self.page.wait_for_timeout(seconds * 1000)
        sound.samples = [(level, pitch) for level, pitch in self.page.evaluate("__sound()")]

    def peek(self, expression: str) -> Any:
        """The value of a JavaScript expression. The browser refuses one that could change anything."""
        devtools = self._context.new_cdp_session(self.page)
        reply = devtools.send(
            "Runtime.evaluate", {"expression": expression, "throwOnSideEffect": True, "returnByValue": True}
        )
        devtools.detach()
        if "exceptionDetails" in reply:
            raise SyntaxError(f"app.peek: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def expect_error(self, text: str) -> None:
        """Allow page errors and 5xx answers whose description holds this text."""
        self.expected.append(text)

    def unexpected_errors(self) -> list[str]:
        return [error for error in dict.fromkeys(self.errors) if not any(text in error for text in self.expected)]

    def settle(self, seconds: float = 2) -> None:
        """Let requests in flight finish and the page draw, so that what breaks just after an action is seen."""
        deadline = time.monotonic() + seconds * slowdown()
        pages = [page for context in self.contexts for page in context.pages]
        while pages and time.monotonic() < deadline:
            busy = bool(self._pending)
            with suppress(Error):
                pages[0].wait_for_timeout(20)
                pages[0].locator(":root").wait_for(state="attached", timeout=250)  # the page has caught up
            if not busy and not self._pending:
                return
        self._pending.clear()  # these are streams, which never finish

    def drain_problems(self) -> list[str]:
        problems = list(dict.fromkeys(self.errors + self._warnings))[:10]
        self.errors.clear()
        self._warnings.clear()
        return problems

    def _open_context(self) -> BrowserContext:
        context = self._new_context()
        context.set_default_timeout(TIMEOUT_MS * slowdown())
        context.set_default_navigation_timeout(30_000 * slowdown())
        context.add_init_script(path=TAP)
        context.on("weberror", lambda event: self.errors.append(f"Uncaught error: {event.error.message[:300]}"))
        context.on("console", self._note_console)
        context.on("response", self._note_response)
        context.on("request", lambda request: self._pending.add(request))
        context.on("requestfinished", lambda request: self._pending.discard(request))
        context.on("requestfailed", lambda request: self._pending.discard(request))
        self.contexts.append(context)
        return context

    def _note_console(self, message: ConsoleMessage) -> None:
        # Failed requests are reported apart, and only the app's own. React routers catch a crash and log it.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            crashed = "caught the following error during render" in message.text
            (self.errors if crashed else self._warnings).append(f"Console error: {message.text[:300]}")

    def _note_response(self, response: Response) -> None:
        self._note_status(response.request.method, response.url, response.status)

    def _note_status(self, method: str, url: str, status: int) -> None:
        if url.startswith(self.url):
            self.contacted = True
            if status >= 400 and not self._restarting:
                (self.errors if status >= 500 else self._warnings).append(
                    f"{status} from {method} {url[len(self.url) :]}"
                )


def _position(place: Locator | Point, within: Locator | None) -> Point:
    element = place if isinstance(place, Locator) else within
    box = element.bounding_box() if element else {"x": 0.0, "y": 0.0, "width": 0.0, "height": 0.0}
    assert box, f"{element} is not visible"
    x, y = (box["width"] / 2, box["height"] / 2) if isinstance(place, Locator) else place
    return box["x"] + x, box["y"] + y
