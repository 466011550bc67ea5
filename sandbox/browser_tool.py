"""The agents' browser: one MCP tool that runs Playwright code and answers with the page that results."""

import asyncio
import json
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

from claude_agent_sdk import McpSdkServerConfig, ToolAnnotations, create_sdk_mcp_server, tool

TIME_LIMIT_S = 120
DESCRIPTION = (
    "Run Python (Playwright, sync API) in a 1280x800 browser, open on the app. `page`, `expect`, `app` and `re` "
    "are defined, and variables last for this task. A busy page is paused between calls, so put many actions in one. "
    "Returns what you print, the last expression's value, page errors, failed requests, and the accessibility tree of "
    "the page that results."
)
SCHEMA = {
    "type": "object",
    "properties": {
        "code": {"type": "string"},
        "screenshot": {"type": "boolean", "description": "Return a picture of the viewport in place of the tree"},
    },
    "required": ["code"],
}


class Worker:
    """The code runs in a process of its own, so that code or a page that hangs can be ended."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.process: Process | None = None
        self.turn = asyncio.Lock()

    async def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        async with self.turn:
            if self.process is None:
                command = (sys.executable, "-I", "-m", "sandbox.browser", self.target)
                self.process = await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, limit=64 << 20, start_new_session=True
                )
            assert self.process.stdin and self.process.stdout
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            try:
                reply: dict[str, Any] = json.loads(await asyncio.wait_for(self.process.stdout.readline(), TIME_LIMIT_S))
            except (TimeoutError, ValueError) as error:
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
                self.process = None
                what = f"took over {TIME_LIMIT_S} s" if isinstance(error, TimeoutError) else "died"
                text = f"The browser {what}. The next call gets a new one."
                return {"content": [{"type": "text", "text": text}], "is_error": True}
            return reply


def browser_server(target: str) -> McpSdkServerConfig:
    browser = tool("browser", DESCRIPTION, SCHEMA, ToolAnnotations(read_only_hint=False))(Worker(target).ask)
    return create_sdk_mcp_server("farm", tools=[browser])
