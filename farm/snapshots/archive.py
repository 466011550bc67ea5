"""The snapshot file: a zip archive whose last 64 bytes are the SHA-256 of all before them. See docs/format.md."""

import hashlib
import json
import re
import shutil
import stat
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

from pydantic import Field

from farm.containers.images import Kind
from farm.errors import BadInput
from farm.settings.model import Frozen
from farm.snapshots.parts import BRIEF, JOURNAL, MARKS, SPEC, is_portable
from farm.snapshots.refusal import refused

FORMAT = 1
MANIFEST, PACK = "snapshot.json", "checkpoints.pack"
LAYER = re.compile(r"layers/[0-9a-f]{64}\.tar")
SEAL, DIGEST_BYTES = b"sha256:", 64
CHUNK = 1 << 20

MAX_FILES = 100_000
MAX_RUN_BYTES = 8 << 30
MAX_LAYER_BYTES = 16 << 30  # all of them together
MAX_BYTES = {MANIFEST: 1 << 20, BRIEF: 32 << 20, SPEC: 2 << 20, MARKS: 32 << 20, JOURNAL: 256 << 20, PACK: 4 << 30}
MAX_OTHER_BYTES = 1 << 30
MAX_RATIO, RATIO_FROM_BYTES = 100, 64 << 20
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError)

Layers = Annotated[list[Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]], Field(min_length=1, max_length=127)]


class Images(Frozen):
    architecture: Annotated[str, Field(pattern=r"^[a-z0-9]{1,20}$")]
    layers: Annotated[dict[Kind, Layers], Field(min_length=2)]


class Manifest(Frozen):
    format: int = FORMAT
    run: str
    farm: str  # the version that wrote the file
    versions: dict[str, str]  # what the run last ran on
    images: Images | None = None


def checksum(file: IO[bytes]) -> bytes:
    """Of all but the last bytes, where it belongs. The file is left at those."""
    digest, remaining = hashlib.sha256(), file.seek(0, 2) - DIGEST_BYTES
    file.seek(0)
    while chunk := file.read(min(CHUNK, remaining)):
        digest.update(chunk)
        remaining -= len(chunk)
    return digest.hexdigest().encode()


@contextmanager
def writing(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = SEAL + b"0" * DIGEST_BYTES
        yield archive
    file.write(checksum(file))
    file.flush()


def add(archive: zipfile.ZipFile, name: str, source: IO[bytes], size: int) -> None:
    """The first `size` bytes of `source`."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr, entry.file_size = (stat.S_IFREG | 0o644) << 16, size
    entry.compress_type = zipfile.ZIP_STORED if name == PACK or LAYER.fullmatch(name) else zipfile.ZIP_DEFLATED
    with archive.open(entry, "w") as target:
        while chunk := source.read(min(CHUNK, size)):
            size -= target.write(chunk)


def check_entries(entries: list[zipfile.ZipInfo]) -> None:
    """By the archive's directory alone, before anything is unpacked. No entry is read past the size that it gives."""
    if len(entries) > MAX_FILES:
        raise refused("oversized", f"it holds over {MAX_FILES} files")
    for entry in entries:
        name, is_layer = entry.orig_filename, LAYER.fullmatch(entry.orig_filename)
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
            raise refused("unsafe", f"{name[:200]!a} is a link, or some other thing than a file")
        if name.startswith("/") or ".." in re.split(r"[/\\]", name):
            raise refused("unsafe", f"the path {name[:200]!a} leaves the run's folder")
        if not (name in (MANIFEST, PACK) or is_portable(name) or is_layer):
            raise refused("unsafe", f"{name[:200]!a} is not a part of a run that may travel")
        if entry.compress_type != zipfile.ZIP_STORED and (is_layer or entry.compress_type != zipfile.ZIP_DEFLATED):
            raise refused("damaged", f"{name} is compressed in a way that the format does not allow")
        if entry.file_size > (limit := MAX_LAYER_BYTES if is_layer else MAX_BYTES.get(name, MAX_OTHER_BYTES)):
            raise refused("oversized", f"{name} is over its limit of {limit >> 20} MB")
    if twice := [name for name, count in Counter(entry.filename for entry in entries).items() if count > 1]:
        raise refused("damaged", f"it holds {twice[0]} twice")
    own = [entry for entry in entries if not LAYER.fullmatch(entry.filename)]
    size = sum(entry.file_size for entry in own)
    if size > MAX_RUN_BYTES or sum(entry.file_size for entry in entries) - size > MAX_LAYER_BYTES:
        limits = f"{MAX_RUN_BYTES >> 30} GB for a run and {MAX_LAYER_BYTES >> 30} GB for its images"
        raise refused("oversized", f"the limits are {limits}")
    if size > max(RATIO_FROM_BYTES, MAX_RATIO * sum(entry.compress_size for entry in own)):
        raise refused("oversized", f"it unpacks to {size >> 20} MB, over {MAX_RATIO} times its size")


def require_known_format(what: str, stored: object, newest: int) -> None:
    if isinstance(stored, dict) and isinstance(found := stored.get("format"), int) and found > newest:
        raise refused("newer format", f"{what} has format {found}, and this farm reads up to {newest}")


def verify(file: IO[bytes]) -> tuple[zipfile.ZipFile, Manifest]:
    head, size = file.read(64), file.seek(0, 2)
    is_ours = head.startswith(b"PK") and (MANIFEST.encode() in head or size < len(MANIFEST) + 30)
    file.seek(max(0, size - len(SEAL) - DIGEST_BYTES))
    is_sealed = file.read(len(SEAL)) == SEAL
    if not (is_ours or is_sealed):
        raise refused("not a snapshot", "it neither starts nor ends like one")
    if not is_sealed:
        raise refused("truncated", "it does not end with its checksum")
    if size > MAX_RUN_BYTES + MAX_LAYER_BYTES:
        raise refused("oversized", f"the file is over {MAX_RUN_BYTES + MAX_LAYER_BYTES >> 30} GB")
    if checksum(file) != file.read():
        raise refused("altered", "its checksum does not match its content")
    try:
        archive = zipfile.ZipFile(file)
        check_entries([archive.getinfo(MANIFEST)])
        with archive.open(MANIFEST) as entry:
            stored = json.loads(entry.read(MAX_BYTES[MANIFEST]))
        require_known_format("it", stored, FORMAT)  # first, since a newer format may hold other parts
        check_entries(archive.infolist())
        if sum(entry.compress_size for entry in archive.infolist()) > size:
            raise refused("oversized", "its entries claim more bytes than it has")
        return archive, Manifest.model_validate(stored)
    except (*UNREADABLE, KeyError, OSError) as error:
        raise refused("damaged", str(error)[:300]) from error


@contextmanager
def reading(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    if not path.is_file():
        raise BadInput(f"{path} is not a file.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    with file:
        yield verify(file)


def unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """The run's own parts, as plain files whatever their entries say."""
    entries = [entry for entry in archive.infolist() if entry.filename == PACK or is_portable(entry.filename)]
    if missing := {BRIEF, JOURNAL, PACK} - {entry.filename for entry in entries}:
        raise refused("damaged", f"it has no {min(missing)}")
    if (size := sum(entry.file_size for entry in entries)) * 2 > shutil.disk_usage(folder).free:
        raise refused("oversized", f"it needs {size * 2 >> 20} MB of room under FARM_HOME")
    for entry in entries:
        try:
            (path := folder / entry.filename).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as source, path.open("xb") as target:
                shutil.copyfileobj(source, target, CHUNK)
        except (*UNREADABLE, FileExistsError, NotADirectoryError) as error:
            raise refused("damaged", f"{entry.filename} cannot be unpacked") from error
