"""On a crowded machine a good app is slow too, so time limits stretch with the load."""

import os

BEARABLE_LOAD = 2  # waiting processes for each core
MOST = 8


def slowdown() -> float:
    return min(MOST, max(1.0, os.getloadavg()[0] / (BEARABLE_LOAD * (os.cpu_count() or 1))))
