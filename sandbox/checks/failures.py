"""Describes a failure in a few lines that a model can act on."""

import re
import traceback

MAX_LENGTH = 900
# Of Playwright's call log, only these lines say something that the message does not.
TELLING = re.compile(r"waiting for (?!element)|intercepts pointer|element is not|outside of the viewport")


def describe(error: BaseException, sources: dict[str, str]) -> str:
    """The lines of `sources` (by file name) that led to the error, then the error."""
    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename in sources and frame.lineno:
            code = sources[frame.filename].splitlines()[frame.lineno - 1].strip()
            lines.append(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}: {code[:200]}")
    message, _, call_log = str(error).partition("Call log:")
    message = message.partition("Aria snapshot:")[0].strip()
    telling = dict.fromkeys(line.strip(" -")[:200] for line in call_log.splitlines() if TELLING.search(line))
    return "\n".join([*lines[-2:], f"{type(error).__name__}: {message}"[:MAX_LENGTH], *list(telling)[:3]])
