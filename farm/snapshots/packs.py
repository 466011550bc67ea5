"""A run's checkpoints as one git pack, which brings objects and nothing else: no config, hook, ref or alternate."""

import io
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farm.errors import BadInput, FarmError
from farm.runs.events import Checkpoint
from farm.runs.objects import EMPTY_TREE, Objects
from farm.snapshots.refusal import Reason, refused
from farm.snapshots.trees import FOLDER, Trees
from sandbox.protocol import MAX_CHECKPOINT_BYTES

MAX_OBJECTS = 2_000_000
MAX_INFLATED_BYTES = 16 << 30
OFFSET_DELTA, ID_DELTA = 6, 7
PARTS = {"app", "local", "db", "conversation"}
PATH_RULES = ("hasDot", "fullPathname", "duplicateEntries", "gitmodules")  # of fsck


def make(objects: Objects, last: Checkpoint) -> bytes:
    """Each checkpoint is the parent of the next, so the last brings them all."""
    with suppress(FarmError):  # a running controller may repack at this very moment
        return objects.pack_of(last.commit)
    return objects.pack_of(last.commit)


def varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number does not end")


def inflated_sizes(pack: bytes) -> Iterator[int]:
    """What each object will take in memory. git sets no limit, and a few bytes of delta can ask for any size."""
    stream = io.BytesIO(pack)
    if (count := int.from_bytes(stream.read(12)[8:])) > MAX_OBJECTS:
        raise refused("oversized", f"a git pack in it holds over {MAX_OBJECTS} objects")
    for _ in range(count):
        head = varint(stream)
        kind, size = head >> 4 & 7, head >> 7 << 4 | head & 15
        yield size
        if kind == OFFSET_DELTA:
            varint(stream)
        stream.read(20 * (kind == ID_DELTA))
        inflater, start = zlib.decompressobj(), b""
        while not inflater.eof:
            content = inflater.decompress(chunk := stream.read(4096))
            if not chunk or (size := size - len(content)) < 0:
                raise ValueError("an object has another size than it says")
            start += content[: 20 - len(start)]
        stream.seek(-len(inflater.unused_data), io.SEEK_CUR)
        if kind in (OFFSET_DELTA, ID_DELTA):
            varint(sizes := io.BytesIO(start))
            yield varint(sizes)


def take(objects: Objects, pack: bytes, last: Checkpoint) -> None:
    objects.git("index-pack", "--stdin", "--strict", input=pack)
    objects.git("update-ref", "refs/heads/checkpoints", last.commit)


@contextmanager
def examining(objects: Objects, pack: bytes, what: str) -> Iterator[None]:
    """Makes the repository, and refuses the snapshot if the pack is too large or if the block cannot read it."""
    objects.create()
    try:
        total = 0
        for size in inflated_sizes(pack):
            if size > MAX_CHECKPOINT_BYTES or (total := total + size) > MAX_INFLATED_BYTES:
                limits = f"{MAX_CHECKPOINT_BYTES >> 30} GB a file, or {MAX_INFLATED_BYTES >> 30} GB in all"
                raise refused("oversized", f"{what} unpacks to over {limits}")
        yield
    except BadInput:
        raise
    except RecursionError as error:
        raise refused("oversized", f"the folders in {what} are nested too deeply") from error
    except (FarmError, ValueError, LookupError, zlib.error) as error:
        said = str(error).removeprefix(f"git failed in {objects.path}: ").partition("\n")[0]
        reason: Reason = "unsafe" if any(rule in said for rule in PATH_RULES) else "damaged"
        raise refused(reason, f"{what} does not pass git's checks: {said}") from error


def verify(objects: Objects, pack: bytes, checkpoints: list[Checkpoint]) -> None:
    """Put the pack in a new repository, if it holds these checkpoints and each is safe to check out."""
    with examining(objects, pack, "the pack of checkpoints"):
        take(objects, pack, checkpoints[-1])
        roots = dict(map(str.split, objects.git("log", "--format=%H %T", checkpoints[-1].commit).decode().splitlines()))
        trees = Trees(objects, roots.values())
        for checkpoint in checkpoints:
            if not (root := roots.get(checkpoint.commit)):
                raise refused("damaged", f"checkpoint {checkpoint.number} is missing")
            trees.check(root, f"checkpoint {checkpoint.number}")
            parts = {name: id for mode, name, id in trees.entries(root) if mode == FOLDER and name in PARTS}
            if len(parts) != len(list(trees.entries(root))) or parts.get("app", EMPTY_TREE) != checkpoint.tree:
                raise refused("damaged", f"checkpoint {checkpoint.number} is not what the journal says")


def verify_history(path: Path, base: str) -> None:
    """What `--from` brought, which an export builds on. Honest old commits can fail fsck, so only `base` is checked."""
    if not path.is_file():
        raise refused("damaged", f"it has no {path.name}")
    what = "the repository that it builds on"
    with tempfile.TemporaryDirectory(dir=path.parents[1]) as folder:
        objects, pack = Objects(Path(folder, "history.git")), path.read_bytes()
        with examining(objects, pack, what):
            objects.git("index-pack", "--stdin", input=pack)
            root = objects.git("rev-parse", "--verify", f"{base}^{{tree}}").decode().strip()
            Trees(objects, [root], submodules=True).check(root, what)
