"""What the controller and the programs in its containers agree on.

Each program reads one of these as a line of JSON and prints another. They are plain dataclasses, so that a
program starts fast; the controller validates whatever comes back.
"""

import json
import re
import sys
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

PYTHON = "/opt/farm/venv/bin/python"
APP = "/app"
CHECKS = "/checks"
HOME = "/home/agent"
CONVERSATION = f"{HOME}/conversation"
SCREENSHOTS = f"{HOME}/screenshots"
NOTES = "progress.log"  # checkpoints keep *.log, and deliveries leave it out
EVIDENCE = f"{HOME}/evidence"
CA_BUNDLE = "/home/keeper/ca.pem"

GATEWAY_PORT = 4100
PROXY_PORT = 4101
LANES_PORT = 4102
APP_PORT = 8000
DATABASE_URL = "postgresql://app@127.0.0.1:5432/app"

MAX_FILE_BYTES = 100 << 20
MAX_CHECKPOINT_BYTES = 1 << 30

SUBJECT = re.compile(r"::test_([a-z])0*(\d+)(?![a-z0-9])", re.IGNORECASE)  # the id that a check is named for

# Folders that an install or a build makes again. No checkpoint holds them.
REPRODUCIBLE = frozenset(
    {".git", "node_modules", ".venv", "venv", "dist", ".vite", "__pycache__"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache", "test-results", "playwright-report"}
)


@dataclass(frozen=True)
class Task:
    """One turn of an agent. Each further line of input is a note for it, as a JSON string."""

    system: str
    prompt: str
    session: str
    token: str
    model: str
    effort: Literal["low", "medium", "high", "xhigh", "max"]
    compact_window: int
    max_output_tokens: int
    cwd: str
    tools: list[str]
    browser: Literal["dev", "stage"] | None
    schema: dict[str, Any] | None


@dataclass(frozen=True)
class Outcome:
    finished: bool
    text: str
    answer: dict[str, Any] | None = None


@dataclass(frozen=True)
class CaptureRequest:
    known_blobs: list[str]
    database_stamp: str
    head: str
    awaited_results: list[str]


@dataclass(frozen=True)
class Capture:
    """The head of a checkpoint. The content of each new blob follows it, in order."""

    files: dict[str, tuple[Literal["100644", "100755", "120000"], str]]
    blob_sizes: list[int]
    database_stamp: str
    head: str
    message: str
    left_out: list[str]


@dataclass(frozen=True)
class Startup:
    """How bringing up an app went. `failed_step` is empty when it is serving."""

    failed_step: str = ""
    log: str = ""


@dataclass(frozen=True)
class AppMap:
    routes: list[str]
    tables: list[str]
    first_page: str


@dataclass(frozen=True)
class Survey:
    audit: list[str]


@dataclass(frozen=True)
class CheckJob:
    only: list[str] = field(default_factory=list)  # parts of names; all checks when empty
    settled: list[str] = field(default_factory=list)  # digests whose result is known already
    proven: list[str] = field(default_factory=list)  # digests that have passed twice before, so once will do
    suspect: list[str] = field(default_factory=list)  # names that flipped: each attempt gets a new backend
    seconds: dict[str, float] = field(default_factory=dict)  # by name: how long each took before
    confirm: bool = True  # run again what failed or is new


CheckStatus = Literal["passed", "failed", "flaky", "invalid", "skipped", "settled"]


@dataclass(frozen=True)
class CheckResult:
    name: str
    digest: str
    status: CheckStatus
    detail: str = ""
    seconds: float = 0
    evidence: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CheckReport:
    results: list[CheckResult]
    error: str = ""  # the runner itself failed, which says nothing about the app


def receive() -> dict[str, Any]:
    message: dict[str, Any] = json.loads(sys.stdin.buffer.readline())
    return message


def send(message: Any) -> None:
    sys.stdout.buffer.write(json.dumps(asdict(message)).encode() + b"\n")
    sys.stdout.buffer.flush()
