"""`app`: the generator's handle on its services."""

import os
import subprocess
import sys
from pathlib import Path

from sandbox.harness.manifest import Manifest, ManifestError
from sandbox.protocol import APP
from sandbox.services import DevBackend

USAGE = """app restart        migrate, then restart the servers and wait for them
app logs [LINES]   the servers' latest output
app check          the project's lint, type check and tests
app qa [NAME...]   the evaluator's checks, on a production build with a database of its own"""


def main(arguments: list[str]) -> int:
    os.chdir(APP)
    manifest = Manifest.read(Path(APP))
    match arguments:
        case ["restart"]:
            if failed := subprocess.call(manifest.migrate or "true", shell=True):
                return failed
            (backend := DevBackend(wait=0)).restart()
            print(f"Serving at {backend.url}")
        case ["logs", *lines] if len(lines) < 2 and all(map(str.isdigit, lines)):
            print(DevBackend(wait=0).log(*map(int, lines)))
        case ["check"]:
            return subprocess.call(manifest.test or "echo farm.toml names no test command", shell=True)
        case ["qa", *names]:
            from sandbox.checks.command import run_on_working_tree

            return run_on_working_tree(names)
        case _:
            print(USAGE)
            return 2
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (ManifestError, RuntimeError) as error:
        sys.exit(str(error))
