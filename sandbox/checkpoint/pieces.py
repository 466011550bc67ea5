"""Stores a large file as a folder of pieces, so that a small change to it makes few new blobs."""

import zlib
from collections.abc import Iterator
from pathlib import Path

AVERAGE_PIECE = 1 << 15


def split(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    """Cut after lines chosen by their own content: an insertion then moves no other cut."""
    start = end = number = 0
    for line in content.splitlines(keepends=True):
        end += len(line)
        if zlib.crc32(line) % AVERAGE_PIECE < len(line) or end == len(content):
            yield f"{name}/{number:06}", content[start:end]
            start, number = end, number + 1


def join(folder: Path) -> bytes:
    return b"".join(piece.read_bytes() for piece in sorted(folder.iterdir()))
