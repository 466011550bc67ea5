"""Runs git on the host, untouched by the caller's configuration and environment."""

import os
import subprocess
from pathlib import Path

from farm.errors import FarmError


def git(where: Path, *arguments: str, input: bytes = b"", **variables: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C", **variables}
    settings = ("core.fsmonitor=", "core.excludesFile=", "core.attributesFile=", f"core.hooksPath={os.devnull}")
    command = ["git", "-C", str(where), *(f for setting in settings for f in ("-c", setting)), *arguments]
    try:
        # In a session of its own, so that Ctrl-C does not cut a checkpoint in half.
        result = subprocess.run(command, input=input, capture_output=True, env=environment, start_new_session=True)
    except FileNotFoundError as error:
        raise FarmError("git is not installed.", "Install it, for example with `apt-get install git`.") from error
    if result.returncode:
        raise FarmError(f"git failed in {where}: {result.stderr.decode(errors='replace').strip()[:1000]}")
    return result.stdout
