"""Who is calling the model: one agent's conversation in one step, or the app."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from farm.gateway.messages import Json
from farm.gateway.recording import Recording
from farm.settings.model import Role

FaultKind = Literal["budget", "key", "provider", "request", "broken", "unrecorded", "farm"]


class Refusal(Exception):
    """Why a call got no reply. The CLI would retry a 400, 403 or 404 in other forms, so ours never use those."""

    def __init__(self, kind: FaultKind, message: str, status: int = 409) -> None:
        super().__init__(message)
        self.kind, self.status = kind, status


@dataclass
class Caller:
    role: Role
    step: str
    recording: Recording
    held_back: float = 0  # the part of the budget that this caller may not touch
    turn: int = 0  # how many of the step's replies it has been given
    hold: Callable[[Json], Awaitable[None]] | None = None  # sees each request, and its reply waits until it returns
    context_tokens: int = 0  # the size of its conversation, as of the last reply
    fault: Refusal | None = None
    token: str = field(default_factory=lambda: f"farm-{secrets.token_hex(16)}")
