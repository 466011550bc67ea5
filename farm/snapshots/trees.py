"""What a stranger's git trees would check out as. Each is read once, since a few can list as billions of files."""

import io
from collections.abc import Iterable, Iterator

from farm.runs.objects import EMPTY_TREE, Objects, is_safe
from farm.snapshots.refusal import refused
from sandbox.protocol import MAX_CHECKPOINT_BYTES

MAX_TREE_BYTES = 256 << 20
MAX_DEPTH = 200
MAX_CHECKOUT_BYTES = 2 * MAX_CHECKPOINT_BYTES
MAX_CHECKOUT_FILES = 500_000
FOLDER, SUBMODULE, FILES = "40000", "160000", ("100644", "100755", "120000")


class Trees:
    def __init__(self, objects: Objects, roots: Iterable[str], submodules: bool = False) -> None:
        listed = objects.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize)").decode()
        self._sizes = {id: int(size) for id, size in map(str.split, listed.splitlines())}
        self._modes = (FOLDER, *FILES, *[SUBMODULE] * submodules)
        self._trees = {EMPTY_TREE: b""}
        self._measured: dict[str, tuple[int, int]] = {}
        wanted, total = set(roots), 0
        for _ in range(MAX_DEPTH):
            if not (level := sorted(wanted - self._trees.keys())):
                return
            if (total := total + sum(self._sizes[id] for id in level)) > MAX_TREE_BYTES:
                break
            output = io.BytesIO(objects.git("cat-file", "--batch", input="\n".join([*level, ""]).encode()))
            self._trees |= {id: output.read(int(output.readline().split()[2]) + 1)[:-1] for id in level}
            wanted = {id for tree in level for mode, _, id in self.entries(tree) if mode == FOLDER}
        raise refused("oversized", f"its git trees are over {MAX_TREE_BYTES >> 20} MB, or {MAX_DEPTH} folders deep")

    def entries(self, id: str) -> Iterator[tuple[str, str, str]]:
        """Mode, name and id."""
        tree, start = self._trees[id], 0
        while start < len(tree):
            end = tree.index(b"\0", start)
            mode, name = tree[start:end].decode().split(" ", 1)
            yield mode.lstrip("0"), name, tree[end + 1 : (start := end + 21)].hex()

    def check(self, root: str, what: str) -> None:
        files, size = self._measure(root, what)
        if files > MAX_CHECKOUT_FILES or size > MAX_CHECKOUT_BYTES:
            raise refused("oversized", f"{what} is over {MAX_CHECKOUT_FILES} files or {MAX_CHECKOUT_BYTES >> 30} GB")

    def _measure(self, tree: str, what: str) -> tuple[int, int]:
        if tree not in self._measured:
            files = size = 0
            for mode, name, id in self.entries(tree):
                if not is_safe(name) or mode not in self._modes:
                    raise refused("unsafe", f"{what} holds {name[:200]!a}, which cannot be checked out safely")
                inner_files, inner_size = self._measure(id, what) if mode == FOLDER else (0, self._sizes.get(id, 0))
                files, size = files + inner_files + 1, size + inner_size
            self._measured[tree] = files, size
        return self._measured[tree]
