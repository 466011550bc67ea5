"""A run's checkpoints as one git pack, which brings objects and nothing else: no config, hook, ref or alternate."""

import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from farm.errors import BadInput, FarmError
from farm.runs.events import Checkpoint
from farm.runs.objects import EMPTY_TREE, Objects, is_safe
from farm.snapshots.refusal import refused
from sandbox.protocol import MAX_CHECKPOINT_BYTES

MAX_OBJECTS = 2_000_000
MAX_INFLATED_BYTES = 16 << 30
MAX_TREE_BYTES = 256 << 20
MAX_CHECKOUT_BYTES = 2 * MAX_CHECKPOINT_BYTES
MAX_CHECKOUT_FILES = 500_000
OFFSET_DELTA, ID_DELTA = 6, 7
PARTS = {"app", "local", "db", "conversation"}


def make(objects: Objects, last: Checkpoint) -> bytes:
    """Each checkpoint is the parent of the next, so the last brings them all."""
    arguments = ("pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
    with suppress(FarmError):  # a running controller may repack at this very moment
        return objects.git(*arguments, input=f"{last.commit}\n".encode())
    return objects.git(*arguments, input=f"{last.commit}\n".encode())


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
        raise refused("oversized", f"its checkpoints hold over {MAX_OBJECTS} objects")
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


def verify(objects: Objects, pack: bytes, checkpoints: list[Checkpoint]) -> None:
    """Put the pack in a new repository, if it holds these checkpoints and each is safe to check out."""
    objects.create()
    try:
        total = 0
        for size in inflated_sizes(pack):
            if size > MAX_CHECKPOINT_BYTES or (total := total + size) > MAX_INFLATED_BYTES:
                limits = f"{MAX_CHECKPOINT_BYTES >> 30} GB a file, or {MAX_INFLATED_BYTES >> 30} GB in all"
                raise refused("oversized", f"its checkpoints unpack to over {limits}")
        take(objects, pack, checkpoints[-1])
        check_trees(objects, checkpoints)
    except BadInput:
        raise
    except RecursionError as error:
        raise refused("oversized", "a checkpoint's folders are nested too deeply") from error
    except (FarmError, ValueError, LookupError, zlib.error) as error:
        said = str(error).removeprefix(f"git failed in {objects.path}: ").partition("\n")[0]
        is_path = any(rule in said for rule in ("hasDot", "fullPathname", "duplicateEntries", "gitmodules"))
        raise refused(
            "unsafe" if is_path else "damaged", f"its checkpoints do not pass git's checks: {said}"
        ) from error


def entries(tree: bytes) -> Iterator[tuple[str, str, str]]:
    """Mode, name and id."""
    start = 0
    while start < len(tree):
        end = tree.index(b"\0", start)
        mode, name = tree[start:end].decode().split(" ", 1)
        yield mode, name, tree[end + 1 : (start := end + 21)].hex()


def check_trees(objects: Objects, checkpoints: list[Checkpoint]) -> None:
    """Each tree is read once: a few that name each other many times would list as billions of files."""
    listed = [line.split() for line in objects.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()]
    sizes = {id.decode(): int(size) for id, _, size in listed}
    ids = [id.decode() for id, kind, _ in listed if kind == b"tree"]
    if sum(sizes[id] for id in ids) > MAX_TREE_BYTES:
        raise refused("oversized", f"its checkpoints' lists of files are over {MAX_TREE_BYTES >> 20} MB")
    output = io.BytesIO(objects.git("cat-file", "--batch", input="".join(f"{id}\n" for id in ids).encode()))
    trees = {EMPTY_TREE: b""} | {id: output.read(int(output.readline().split()[2]) + 1)[:-1] for id in ids}
    history = objects.git("log", "--format=%H %T", checkpoints[-1].commit).decode().splitlines()
    roots = dict(map(str.split, history))
    is_safe_name = cache(is_safe)

    @cache
    def measure(tree: str) -> tuple[int, int]:
        files = size = 0
        for mode, name, id in entries(trees[tree]):
            if not is_safe_name(name) or mode not in ("40000", "100644", "100755", "120000"):
                raise refused("unsafe", f"a checkpoint holds {name[:200]!a}, which cannot be checked out safely")
            inner_files, inner_size = measure(id) if mode == "40000" else (0, sizes[id])
            files, size = files + inner_files + 1, size + inner_size
        return files, size

    for checkpoint in checkpoints:
        if not (root := roots.get(checkpoint.commit)):
            raise refused("damaged", f"checkpoint {checkpoint.number} is missing")
        files, size = measure(root)
        if files > MAX_CHECKOUT_FILES or size > MAX_CHECKOUT_BYTES:
            limits = f"{MAX_CHECKOUT_FILES} files or {MAX_CHECKOUT_BYTES >> 30} GB"
            raise refused("oversized", f"checkpoint {checkpoint.number} is over {limits}")
        parts = {name: id for mode, name, id in entries(trees[root]) if mode == "40000" and name in PARTS}
        if len(parts) != len(list(entries(trees[root]))) or parts.get("app", EMPTY_TREE) != checkpoint.tree:
            raise refused("damaged", f"checkpoint {checkpoint.number} is not what the journal says")
