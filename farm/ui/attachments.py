"""Pictures and files of a run. Its folder may come from a stranger, so no name in it is trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MAX_BYTES = 100 << 20
SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}
OPAQUE = "application/octet-stream"


@dataclass(frozen=True)
class Attachment:
    address: str  # below the run's own
    read: Callable[[], bytes]


def media_type(content: bytes) -> str:
    """By the content, and never a type that a browser would run."""
    return next((kind for start, kind in SIGNATURES.items() if content.startswith(start)), OPAQUE)


def file_in(folder: Path, *names: str) -> Path | None:
    """A plain file of the run's own, reached through no `..` and no link."""
    path = folder
    try:
        for name in names:
            if name in ("", ".", "..") or "/" in name or (path := path / name).is_symlink():
                return None
        return path if path.is_file() else None
    except (OSError, ValueError):
        return None


def evidence_file(folder: Path, step: str, *names: str) -> Attachment | None:
    path = file_in(folder, "evidence", step, *names)
    if not path or path.stat().st_size > MAX_BYTES:
        return None
    return Attachment("/".join(("files", step, *names)), path.read_bytes)


def pictures_in(folder: Path, step: str) -> list[Attachment]:
    """A round's views of the app as a whole: the farm's own first, then the evaluator's in the order taken."""
    paths = (folder / "evidence" / step).glob("*.png")
    names = sorted((path.name for path in paths), key=lambda name: (name[:5] == "shot-", name[0], len(name), name))
    return [found for name in names if (found := evidence_file(folder, step, name))]
