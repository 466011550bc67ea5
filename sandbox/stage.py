"""Installs, builds, migrates and starts a clean checkout, says how that went, then serves its lanes."""

import sys
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path

from sandbox.checkpoint import database
from sandbox.checks.remote_lane import lanes_for, serve_lanes
from sandbox.harness.lane import Lane, prepare
from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed
from sandbox.install import install
from sandbox.protocol import APP, APP_PORT, DATABASE_URL, Startup, send


def main(kept_checks: int) -> None:
    @cache
    def lane(number: int) -> Lane:
        return Lane(root, manifest, DATABASE_URL, number, APP_PORT + number)

    def when_started(number: int) -> Lane:
        wait([early[number]] if number in early else [])  # if it failed, so will its next reset
        return lane(number)

    root = Path(APP)
    try:
        manifest = Manifest.read(root)
        install(manifest)
        database.stamp()
        prepare(root, manifest, DATABASE_URL)
        pool = ThreadPoolExecutor(1)  # a core is idle while the first lane starts, and then the runner
        early = {number: pool.submit(lane(number).reset) for number in range(1, lanes_for(kept_checks))}
        lane(0).reset()
    except ManifestError as error:
        return send(Startup("farm.toml", str(error)))
    except StepFailed as error:
        return send(Startup(error.step, str(error)))
    return serve_lanes(when_started, ready=lambda: send(Startup()))


if __name__ == "__main__":
    main(int(sys.argv[1]))
