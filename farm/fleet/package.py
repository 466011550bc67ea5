"""This version of the farm, as files for a host: laid out as in the wheel, with its requirements pinned."""

import hashlib
import re
from functools import cache
from importlib import metadata

import farm
from farm.assets import IMAGES, PACKAGE, SANDBOX_CODE, SCAFFOLD, Files, read_folder

LOCK = PACKAGE.parent / "scripts" / "requirements.txt"  # only a checkout has it


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@cache
def files() -> Files:
    found = read_folder(PACKAGE, "farm/") | read_folder(SANDBOX_CODE, "sandbox/")
    return found | read_folder(IMAGES, "farm/images/") | read_folder(SCAFFOLD.parent, "farm/templates/")


def version() -> str:
    """With a hash of the code, since a checkout changes more often than its number."""
    listed = sorted((name, digest(file.content)) for name, file in files().items())
    return f"{farm.__version__}+{digest(repr(listed).encode())}"


def requirements() -> bytes:
    if IMAGES.parent != PACKAGE and LOCK.exists():
        return LOCK.read_bytes()
    wanted = (re.split(r"[<>=!~; ]", line)[0] for line in metadata.requires("farm") or [])
    return "".join(f"{name}=={metadata.version(name.partition('[')[0])}\n" for name in wanted).encode()
