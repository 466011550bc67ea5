"""Re-running the studio's 40 kept checks: the farm's runner against plain serial pytest-playwright.

Both use one stage, one image and the same fixtures, so the baseline has the farm's quick data reset too.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable

from farm.assets import File
from farm.containers import engine, images
from farm.judging.runner import Runner
from sandbox.protocol import CHECKS, PYTHON, CheckResult
from tests.support import studio

ONE_LANE = b"""import pytest
from sandbox.checks.remote_lane import RemoteLane

pytest_plugins = ["sandbox.harness.fixtures"]

@pytest.fixture(scope="session")
def lane():
    return RemoteLane(0)
"""


async def cpu_seconds(checker: Runner) -> float:
    """Of the stage and the runner's container together."""

    def used(container: str) -> Awaitable[int]:
        return engine.call(
            lambda api: api.stats(container, stream=False, one_shot=True)["cpu_stats"]["cpu_usage"]["total_usage"]
        )

    return (await used(checker.box.container) + await used(checker.stage.box.container)) / 1e9


async def serial(checker: Runner) -> None:
    await checker.box.put(CHECKS, studio.CHECKS | {"conftest.py": File(ONE_LANE)}, replace=True)
    await checker.box.run(f"cd {CHECKS} && {PYTHON} -m pytest -q >&2")


async def in_lanes(checker: Runner) -> list[CheckResult]:
    results = await checker.run(studio.CHECKS)
    assert all(result.status == "passed" for result in results), [r for r in results if r.status != "passed"]
    return results


async def measure(
    way: Callable[[Runner], Awaitable[object]], first: list[CheckResult], lanes: list[str]
) -> tuple[float, float, float]:
    """On a new stage, as in a new round. Ours starts its lanes early, so the time before the checks is given too."""
    asked = time.monotonic()
    async with studio.staged(settings=lanes, kept=len(first) if way is in_lanes else 0) as checker:
        checker.proven = [result.digest for result in first]
        checker.seconds = {result.name: result.seconds for result in first}
        cpu, began = await cpu_seconds(checker), time.monotonic()
        await way(checker)
        return time.monotonic() - began, await cpu_seconds(checker) - cpu, began - asked


async def compare(repeats: int, lanes: list[str]) -> None:
    async with studio.staged(settings=lanes) as checker:
        first = await in_lanes(checker)  # the round that wrote them
    ways = {"serial pytest-playwright": serial, "the farm's runner": in_lanes}
    samples = [[await measure(way, first, lanes) for way in ways.values()] for _ in range(repeats)]
    plain, ours = ([statistics.median(part) for part in zip(*way, strict=True)] for way in zip(*samples, strict=True))
    print(f"{f'{len(first)} checks, {os.cpu_count()} cores':26}{'seconds':>9}{'CPU seconds':>13}{'staging':>9}")
    for name, (seconds, cpu, staging) in zip(ways, (plain, ours), strict=True):
        print(f"{name:26}{seconds:9.1f}{cpu:13.1f}{staging:9.1f}")
    print("ratio of each pair:", *(f"{quick[0] / slow[0]:.3f}" for slow, quick in samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the table shows medians")
    parser.add_argument("--lanes", type=int)
    arguments = parser.parse_args()
    with engine.client() as api:
        images.ensure(api, print)
    with tempfile.TemporaryDirectory() as home:
        os.environ["FARM_HOME"] = home
        asyncio.run(compare(arguments.repeats, [f"lanes={arguments.lanes}"] if arguments.lanes else []))


if __name__ == "__main__":
    main()
