"""Installs, builds, migrates and starts a clean checkout, says how that went, then serves its lanes."""

from pathlib import Path

from sandbox.checkpoint import database
from sandbox.checks.remote_lane import serve_lanes
from sandbox.harness.lane import Lane, prepare
from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed
from sandbox.install import install
from sandbox.protocol import APP, APP_PORT, DATABASE_URL, Startup, send


def main() -> None:
    root = Path(APP)
    try:
        manifest = Manifest.read(root)
        install(manifest)
        database.stamp()
        prepare(root, manifest, DATABASE_URL)
        lanes = {0: Lane(root, manifest, DATABASE_URL, 0, APP_PORT)}
        lanes[0].reset()
    except ManifestError as error:
        return send(Startup("farm.toml", str(error)))
    except StepFailed as error:
        return send(Startup(error.step, str(error)))

    def lane(number: int) -> Lane:
        if number not in lanes:
            lanes[number] = Lane(root, manifest, DATABASE_URL, number, APP_PORT + number)
        return lanes[number]

    return serve_lanes(lane, ready=lambda: send(Startup()))


if __name__ == "__main__":
    main()
