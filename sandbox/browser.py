"""The process behind the browser tool: runs each piece of code, then describes the page."""

import ast
import base64
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import Error, Page, Response, expect, sync_playwright

from sandbox.browser_rest import requests
from sandbox.checks.failures import describe
from sandbox.checks.remote_lane import RemoteLane
from sandbox.harness.app import CONTEXT_OPTIONS, App, Backend, launch_options
from sandbox.protocol import SCREENSHOTS
from sandbox.services import DevBackend

MAX_TREE = 7000
MAX_OUTPUT = 6000
MAX_SIDE = 1568  # the API scales larger pictures down, and refuses some


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit} more characters]"


def outlast_reloads(page: Page) -> None:
    """After an edit or a restart Vite reloads the page, which aborts a `goto` that is under way."""
    goto = page.goto

    def persistent(url: str, **options: Any) -> Response | None:
        try:
            return goto(url, **options)
        except Error as error:
            if not re.search("ERR_ABORTED|interrupted by another navigation", error.message):
                raise
            return goto(url, **options)

    page.goto = persistent  # type: ignore[method-assign]


class Session:
    def __init__(self, app: App) -> None:
        self.app = app
        outlast_reloads(app.page)
        self.names: dict[str, Any] = {"page": app.page, "app": app, "expect": expect, "re": re}
        self.sources: dict[str, str] = {}  # of every call, since a later one may use its functions
        self.last_tree = ""

    def run(self, code: str, screenshot: bool = False) -> dict[str, Any]:
        output, failed = io.StringIO(), False
        with redirect_stdout(output):
            try:
                if self.app.page.url == "about:blank" and "goto(" not in code:
                    self.app.page.goto("/")
                self.execute(code)
            except Exception as error:
                failed = True
                print(describe(error, self.sources))
        parts, pictures = [clip(output.getvalue(), MAX_OUTPUT).rstrip()], []
        try:
            self.app.settle()
            parts += [*self.app.drain_problems(), f"Page: {self.app.page.url}"]
            if screenshot:
                name, picture = self.screenshot()
                parts.append(f"Screenshot: {name}")
                pictures.append({"type": "image", "data": picture, "mimeType": "image/jpeg"})
            else:
                parts.append(self.tree())
        except Error as error:
            parts.append(f"The page does not answer: {error.message.splitlines()[0]}")
        return {"content": [{"type": "text", "text": "\n".join(filter(None, parts))}, *pictures], "is_error": failed}

    def execute(self, code: str) -> None:
        self.sources[source := f"<call {len(self.sources) + 1}>"] = code
        module = ast.parse(code, source)
        last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
        exec(compile(module, source, "exec"), self.names)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), source, "eval"), self.names)
            if isinstance(value, str | int | float | list | tuple | dict):
                print(value)

    def tree(self) -> str:
        tree, before = self.app.page.aria_snapshot(), self.last_tree
        self.last_tree = tree
        return "(the page is as before)" if tree == before and tree else clip(tree, MAX_TREE) or "(the page is empty)"

    def screenshot(self) -> tuple[str, str]:
        """Keep the original as evidence, and show the model a bounded copy."""
        folder = Path(SCREENSHOTS)
        folder.mkdir(exist_ok=True)
        path = folder / f"shot-{len(list(folder.iterdir())) + 1}.png"
        picture = Image.open(io.BytesIO(self.app.page.screenshot(path=path, timeout=20_000))).convert("RGB")
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        picture.save(encoded := io.BytesIO(), "JPEG", quality=80)
        return path.name, base64.b64encode(encoded.getvalue()).decode()


@contextmanager
def session(backend: Backend) -> Iterator[Session]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options())
        yield Session(App(backend, lambda: browser.new_context(base_url=backend.url, **CONTEXT_OPTIONS)))
        with suppress(Error):
            browser.close()


if __name__ == "__main__":
    with session(DevBackend() if sys.argv[1] == "dev" else RemoteLane(0)) as browser:
        for request in map(json.loads, requests(browser.app)):
            print(json.dumps(browser.run(request["code"], request.get("screenshot", False))), flush=True)
