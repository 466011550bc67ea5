"""Text that crosses the farm's edge: files that users write, and what goes to a terminal."""

import re
import sys
from pathlib import Path

from farm.errors import BadInput

MAX_INPUT_BYTES = 2 << 20
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def read_text(path: Path) -> str:
    """A user's UTF-8 file, or standard input for `-`."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(MAX_INPUT_BYTES + 1)
        if len(content) > MAX_INPUT_BYTES:
            raise BadInput(f"{path} is over the limit of {MAX_INPUT_BYTES >> 20} MB.", "Give large files with --add.")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text (byte {error.start}).", "Save it as UTF-8.") from error
    if "\0" in text:
        raise BadInput(f"{path} is not UTF-8 text: it holds NUL bytes.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Without the characters that a terminal would obey."""
    return CONTROL.sub("", text)


def one_line(text: str, width: int = 120) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    )
