"""Runs in a sandbox: one request from the SDK with its default preset and our browser tool."""

import asyncio

from claude_agent_sdk import ClaudeAgentOptions, query

from sandbox.agent import CLI_ENVIRONMENT
from sandbox.browser_tool import browser_server

QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK")


async def main():
    options = ClaudeAgentOptions(
        model="claude-opus-5-6",
        system_prompt={"type": "preset", "preset": "claude_code"},
        tools={"type": "preset", "preset": "claude_code"},
        mcp_servers={"farm": browser_server("dev")},
        cwd="/app",
        env={name: CLI_ENVIRONMENT[name] for name in QUIET},
    )
    async for _ in query(prompt="Hello", options=options):
        pass


asyncio.run(main())
