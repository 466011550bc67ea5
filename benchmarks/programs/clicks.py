"""Runs in a sandbox that serves the counter app: a click and the page that results, by both browser tools."""

import asyncio
import json
import shutil
import statistics
import sys
import time

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from sandbox.browser_tool import DESCRIPTION, SCHEMA, Worker


async def median(action):
    seconds = []
    for _ in range(10):
        began = time.monotonic()
        await action()
        seconds.append(time.monotonic() - began)
    return statistics.median(seconds)


async def ours():
    worker = Worker("dev")
    await worker.ask({"code": "page.goto('/')"})

    async def click():
        result = await worker.ask({"code": "page.get_by_role('button', name='Add').click()"})
        assert not result["is_error"] and "status" in result["content"][0]["text"], result

    return {"seconds": await median(click), "calls": 1, "schema": len(json.dumps([DESCRIPTION, SCHEMA]))}


async def stock():
    options = ["--headless", "--isolated", "--no-sandbox", "--executable-path", shutil.which("chromium-headless-shell")]
    server = StdioServerParameters(command=sys.executable, args=["-m", "playwright", "mcp", *options], cwd="/tmp")
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = (await session.list_tools()).model_dump(by_alias=True, exclude_none=True)["tools"]
        await session.call_tool("browser_navigate", {"url": "http://localhost:8000/"})

        async def click():
            clicked = await session.call_tool("browser_click", {"element": "Add", "target": "button >> text=Add"})
            page = await session.call_tool("browser_snapshot", {})
            assert not clicked.is_error and "status" in page.content[0].text, clicked

        return {"seconds": await median(click), "calls": 2, "schema": len(json.dumps(tools))}


print(json.dumps({"farm": asyncio.run(ours()), "Playwright MCP": asyncio.run(stock())}))
