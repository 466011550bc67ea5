"""Runs one turn of an agent on the Claude Agent SDK, and prints how it ended."""

import asyncio
import json
import os
import sys
import threading
from collections import deque
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ClaudeSDKError, HookMatcher, ResultMessage

from sandbox.browser_tool import browser_server
from sandbox.protocol import CONVERSATION, HOME, Outcome, Task, receive, send

CLI_ENVIRONMENT = {
    "CLAUDE_CONFIG_DIR": CONVERSATION,
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    "CLAUDE_CODE_BASH_EDIT_DIFF": "0",  # two git snapshots a command, for a display that nobody sees
    "ENABLE_TOOL_SEARCH": "false",
    "BASH_DEFAULT_TIMEOUT_MS": "300000",
    "BASH_MAX_TIMEOUT_MS": "1200000",
    # The gateway waits out a busy provider before it answers. The CLI only retries streams that break off.
    "API_TIMEOUT_MS": str(24 * 3600 * 1000),
    "CLAUDE_CODE_MAX_RETRIES": "4",
}


def note_hooks() -> dict[Any, list[HookMatcher]]:
    """Deliver the controller's notes with the next tool result, which costs no turn."""
    notes: deque[str] = deque()
    threading.Thread(target=lambda: notes.extend(json.loads(line) for line in sys.stdin.buffer), daemon=True).start()

    async def deliver(event: Any, *_: Any) -> Any:
        if not notes:
            return {}
        text = "\n\n".join(notes.popleft() for _ in range(len(notes)))
        return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": text}}

    return {event: [HookMatcher(hooks=[deliver])] for event in ("PostToolUse", "PostToolUseFailure")}


def options(task: Task) -> ClaudeAgentOptions:
    # Whatever the agent starts from its shell calls the model as the app, not as the agent.
    shell_setup = Path(HOME, ".shell-setup")
    shell_setup.write_text(f"export ANTHROPIC_API_KEY={os.environ['ANTHROPIC_API_KEY']}\n")
    begun = any(Path(CONVERSATION).glob(f"projects/*/{task.session}.jsonl"))
    return ClaudeAgentOptions(
        model=task.model,
        effort=task.effort,
        system_prompt=task.system,
        resume=task.session if begun else None,
        session_id=None if begun else task.session,
        cwd=task.cwd,
        tools=task.tools,
        mcp_servers={"farm": browser_server(task.browser)} if task.browser else {},
        output_format={"type": "json_schema", "schema": task.schema} if task.schema else None,
        hooks=note_hooks(),
        permission_mode="bypassPermissions",
        setting_sources=[],
        strict_mcp_config=True,
        verbatim_prompts=True,
        max_buffer_size=64 << 20,
        env={
            **CLI_ENVIRONMENT,
            "ANTHROPIC_API_KEY": task.token,
            "CLAUDE_ENV_FILE": str(shell_setup),
            "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(task.compact_window),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(task.max_output_tokens),
        },
    )


async def work(task: Task) -> Outcome:
    try:
        async with ClaudeSDKClient(options(task)) as client:
            await client.query(task.prompt)
            async for message in client.receive_response():
                if isinstance(message, ResultMessage):
                    finished = message.subtype == "success" and not message.is_error
                    gave_up = message.subtype == "error_max_structured_output_retries"
                    return Outcome(finished or gave_up, message.result or message.subtype, message.structured_output)
    except ClaudeSDKError as error:
        return Outcome(False, str(error))
    return Outcome(False, "The agent's CLI ended without a result.")


if __name__ == "__main__":
    # When memory runs out, the kernel takes the agent's commands and leaves the services.
    Path("/proc/self/oom_score_adj").write_text("1000")
    send(asyncio.run(work(Task(**receive()))))
    os._exit(0)  # the thread that waits for notes holds stdin's lock
