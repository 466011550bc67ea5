"""Why a snapshot is not restored."""

from typing import Literal

from farm.errors import BadInput

Reason = Literal["not a snapshot", "truncated", "altered", "oversized", "newer format", "unsafe", "damaged"]
HINTS: dict[Reason, str] = {
    "not a snapshot": "`farm snapshot RUN -o FILE` makes one.",
    "truncated": "Copy the file again.",
    "altered": "Copy the file again.",
    "newer format": "Upgrade the farm.",
}


def refused(reason: Reason, detail: str) -> BadInput:
    return BadInput(f"The snapshot is refused ({reason}): {detail}.", HINTS.get(reason, ""))
