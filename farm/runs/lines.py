"""Writes that survive a crash or a full disk halfway: JSON lines that are appended, and files that are replaced."""

import os
from collections.abc import Iterator
from pathlib import Path

from farm.errors import FarmError


def whole_lines(path: Path, offset: int = 0) -> Iterator[bytes]:
    """A last line with no newline is torn, or still being written: it is not there yet."""
    if path.exists():
        with path.open("rb") as file:
            file.seek(offset)
            yield from (line for line in file if line.endswith(b"\n"))


def write_whole(path: Path, content: bytes) -> None:
    (draft := path.with_suffix(".draft")).write_bytes(content)
    draft.replace(path)


def append_line(path: Path, line: bytes, at: int, durable: bool) -> int:
    """Write after the last whole line, which ends at `at`, and return the new end."""
    try:
        with path.open("ab") as file:
            if file.tell() != at:
                file.truncate(at)
            file.write(line + b"\n")
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError as error:
        raise FarmError(f"Cannot write {path}: {error.strerror}.", "Make room under FARM_HOME, then resume.") from error
    return at + len(line) + 1
