"""The user's own repository: read for `--from`, and given one new branch at the end. Nothing else in it is written."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from farm.assets import Files
from farm.errors import BadInput, FarmError
from farm.handoff.record import Record
from farm.runs.git import git
from farm.runs.inputs import MAX_INPUT_BYTES, read_working_tree, with_safe_names
from farm.runs.objects import Objects
from farm.runs.results import Criterion

PACK = "inputs/history.pack"
SHALLOW = "inputs/history.shallow"
MAX_NAMED = 30
REGISTRY_SETTINGS = re.compile(r"\.npmrc|\.yarnrc(\.yml)?|\.pypirc|\.netrc|pip\.conf|uv\.toml|requirements.*\.(in|txt)")
TOKEN = re.compile(
    rb"(_authToken|_auth|_password|npmAuthToken|^ *password)\s*[=: ] *[\"']?[^\s$\"']|://[^/\s:@]+:[^/\s@$][^/\s@]*@",
    re.MULTILINE,
)


def theirs(root: Path, *arguments: str, input: bytes = b"") -> bytes:
    # Fetching what a partial clone lacks would run the repository's own transport commands.
    return git(root, "-c", "safe.directory=*", "-c", "protocol.allow=never", *arguments, input=input)


@dataclass(frozen=True)
class Origin:
    files: Files
    base: str | None = None
    note: str = ""
    history: dict[str, bytes | Path] = field(default_factory=dict)

    @property
    def kept(self) -> list[Criterion]:
        return Record.read(self.files).criteria

    @property
    def stored(self) -> dict[str, bytes | Path]:
        """Checks in files that people added stay theirs: the proof runs them, and no evaluator rewrites them."""
        record = Record.read(self.files)
        paths = {name: f"{record.suite}/{name}" for name in (*record.checks, "helpers.py") if record.suite}
        checks = {f"inputs/checks/{name}": self.files[p].content for name, p in paths.items() if p in self.files}
        return self.history | checks


def refuse_tokens(files: Files, root: Path) -> Files:
    for path, file in files.items():
        if REGISTRY_SETTINGS.fullmatch(path.rpartition("/")[2]) and TOKEN.search(file.content):
            hint = "Take it out of the repository. Give a private package as a file, with --add."
            raise BadInput(f"{root / path} holds a registry token, and those never enter a container.", hint)
    return files


def head_of(root: Path) -> str:
    with suppress(FarmError):
        if (root / ".git").exists():
            return theirs(root, "rev-parse", "--verify", "HEAD^{commit}").decode().strip()
    return ""


def read_origin(root: Path) -> Origin:
    if not root.is_dir():
        raise BadInput(f"--from {root}: there is no such folder.", "To go on from a run, use `farm fork RUN`.")
    working = read_working_tree(root)
    if not (base := head_of(root)):
        note = f"{root} has no commits of its own, so it gets no branch. Take the work with --out or `farm export`."
        return Origin(refuse_tokens(working, root), note=note)
    if len(base) != 40:
        raise BadInput(f"{root} uses SHA-256 object ids, and the farm only SHA-1.")
    size = int(theirs(root, "rev-list", "--objects", "--disk-usage", base))
    if size > MAX_INPUT_BYTES:
        hint = "Work from a shallow clone: git clone --depth 1"
        raise BadInput(f"The history of {root} is over the limit of {MAX_INPUT_BYTES >> 20} MB.", hint)
    folder = root / theirs(root, "rev-parse", "--git-common-dir").decode().strip()
    files = refuse_tokens(with_safe_names(Objects(folder).read(base)), root)
    if "farm.toml" in working.keys() - files.keys():
        raise BadInput(f"The farm.toml in {root} is not committed.", "Commit it: the work builds on the last commit.")
    changed = sorted(path for path in files.keys() | working.keys() if files.get(path) != working.get(path))
    names = ", ".join(changed[:MAX_NAMED]) + f" and {len(changed) - MAX_NAMED} more" * (len(changed) > MAX_NAMED)
    note = f"This builds on commit {base[:10]} of {root}, without the uncommitted changes to: {names}" * bool(changed)
    pack = theirs(root, "pack-objects", "--revs", "--stdout", "--quiet", input=f"{base}\n".encode())
    return Origin(files, base, note, {PACK: pack, SHALLOW: folder / "shallow"})


def add_branch(root: Path, names: list[str], commit: str, pack: bytes) -> str:
    """Under the first name that git takes. No branch is ever moved."""
    problem = "it has no commits, or is gone"
    if head_of(root):
        theirs(root, "index-pack", "--stdin", input=pack)
        theirs(root, "rev-list", "--objects", "--quiet", commit, "--not", "--all")  # fails if its base has gone
        there = theirs(root, "for-each-ref", "--points-at", commit, "--format=%(refname)").decode().split()
        for name in names:
            try:
                if f"refs/heads/{name}" not in there:
                    theirs(root, "update-ref", "--no-deref", f"refs/heads/{name}", commit, "0" * 40)
                return name
            except FarmError as error:
                problem = str(error)
    raise FarmError(f"No branch could be added to {root}: {problem}")
