"""Waits for runs to be let go by their controllers, alive or dead."""

import math
import time
from pathlib import Path

from farm.runs import home


def wait_for(folders: list[Path], seconds: float | None = None) -> bool:
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    for folder in folders:
        while home.is_owned(folder):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.1)
    return True
