"""Installs an app's packages, unless the ones that came with the image are exactly what its lockfiles ask for."""

import shutil
from pathlib import Path

from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.harness.processes import StepFailed, run_step
from sandbox.protocol import APP, HOME, Startup, send

PREINSTALLED = Path(HOME, "preinstalled")


def install(manifest: Manifest) -> None:
    root = Path(APP)
    sources = [path.relative_to(PREINSTALLED) for path in PREINSTALLED.rglob("*") if path.is_file()]
    differing = {
        name
        for name in sources
        if not (root / name).is_file() or (root / name).read_bytes() != (PREINSTALLED / name).read_bytes()
    }
    # An app that does not use the scaffold's lockfiles must not find the scaffold's packages.
    for lockfile, packages in (("frontend/package-lock.json", "node_modules"), ("backend/requirements.txt", ".venv")):
        if not (root / lockfile).exists() or manifest.install != "make install":
            shutil.rmtree((root / lockfile).with_name(packages), ignore_errors=True)
    if differing or manifest.install != "make install":
        run_step("install", manifest.install, root)


if __name__ == "__main__":
    try:
        install(Manifest.read(Path(APP)))
        send(Startup())
    except (ManifestError, StepFailed) as error:
        send(Startup("install", str(error)))
