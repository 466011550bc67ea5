"""A snapshot may come from a stranger. A bad one is refused by name, and leaves nothing."""

import gzip
import hashlib
import json
import random
import stat
import zipfile
import zlib

import pytest

from farm.errors import BadInput
from farm.runs import home
from farm.runs.events import Checkpoint, StepFinished
from farm.runs.results import Verdict
from farm.settings.model import Settings
from farm.snapshots import archive
from farm.snapshots.restore import restore
from farm.snapshots.save import save
from tests.snapshots.story import contents
from tests.support.cli import Farm


class Forgery:
    """A snapshot's parts, to change and seal again with a checksum that is right."""

    def __init__(self, run, path):
        self.run, self.path = run, path
        save(run, path, with_images=False)
        with zipfile.ZipFile(path) as source:
            self.parts = {name: source.read(name) for name in source.namelist()}

    def edit(self, name, **fields):
        self.parts[name] = json.dumps(json.loads(self.parts[name]) | fields).encode()

    def journal(self, event):
        self.parts["journal.jsonl"] += event.model_dump_json().encode() + b"\n"

    def store(self, kind, content):
        command = ("hash-object", "-w", "--literally", "--stdin", "-t", kind)
        return self.run.objects.git(*command, input=content).decode().strip()

    def tree(self, *entries):
        lines = (b"%b %b\0%b" % (mode.encode(), name.encode(), bytes.fromhex(id)) for mode, name, id in entries)
        return self.store("tree", b"".join(lines))

    def checkpoint(self, app):
        root, parent = self.tree(("40000", "app", app)), self.run.state.checkpoints[0].commit
        person = "a <a@b> 0 +0000"
        commit = self.store("commit", f"tree {root}\nparent {parent}\nauthor {person}\ncommitter {person}\n\n".encode())
        self.journal(Checkpoint(number=1, step="build-1", commit=commit, tree=app))
        ids = self.run.objects.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        self.parts["checkpoints.pack"] = self.run.objects.git("pack-objects", "--stdout", "-q", input=ids)

    def seal(self):
        with self.path.open("w+b") as file, archive.writing(file) as target:
            for name, content in self.parts.items():
                method = zipfile.ZIP_STORED if str(name).startswith("layers/") else zipfile.ZIP_DEFLATED
                target.writestr(name, content, method, 1)
        return self.path


@pytest.fixture
def forgery(small_run, tmp_path):
    return Forgery(small_run, tmp_path / "run.farm")


def refusal(path, trust_images=False):
    with pytest.raises(BadInput) as raised:
        restore(path, Settings(), None, trust_images, print)
    assert [path.name for path in home.home().glob("runs/*") if path.is_dir()] == []
    return str(raised.value)


def with_part(name, content=b"x"):
    return lambda forgery: forgery.parts.update({name: content})


def with_app_entry(mode, name):
    def change(forgery):
        blob = forgery.store("blob", b"x")
        forgery.checkpoint(forgery.tree((mode, name, forgery.tree(("100644", "a", blob)) if mode == "40000" else blob)))

    return change


def a_link(forgery):
    (entry := zipfile.ZipInfo("evidence/qa-1/shot-1.png")).external_attr = (stat.S_IFLNK | 0o777) << 16
    forgery.parts[entry] = b"../../../../config.toml"


def evidence_outside(forgery):
    verdict = Verdict(step="qa-1", checkpoint=0, outcome="failed", reason="", screenshots=["../../local.json"])
    forgery.journal(StepFinished(step="qa-1", result=verdict))


def trees_that_multiply(forgery):
    tree = forgery.tree(("100644", "a", forgery.store("blob", b"x")))
    for _ in range(9):
        tree = forgery.tree(*(("40000", str(number), tree) for number in range(10)))
    forgery.checkpoint(tree)


def a_delta_that_asks_for_a_terabyte(forgery):
    delta = b"\x01" + b"\x80" * 5 + b"\x20" + b"\x90\x01"
    pack = b"PACK\0\0\0\2\0\0\0\1" + bytes([0x70 | len(delta)]) + bytes(20) + zlib.compress(delta)
    forgery.parts["checkpoints.pack"] = pack + hashlib.sha1(pack).digest()


def a_history_that_multiplies(forgery):
    honest = dict(forgery.parts)
    trees_that_multiply(forgery)
    base = json.loads(forgery.parts["journal.jsonl"].splitlines()[-1])["commit"]
    forgery.parts = honest | {"inputs/history.pack": forgery.parts["checkpoints.pack"]}
    forgery.edit("run.json", base=base)


def a_checkpoint_that_is_not_there(forgery):
    forgery.journal(Checkpoint(number=1, step="build-1", commit="1" * 40, tree="2" * 40))


def a_checkpoint_with_another_tree(forgery):
    forgery.journal(forgery.run.state.checkpoints[0].model_copy(update={"number": 1, "tree": "2" * 40}))


LONG_REQUEST = b'{"step": "a", "kind": "main", "usd": 0, "reply": {}, "request": [[0, 900000]]}\n'
FORGERIES = {
    "a newer file": (lambda forgery: forgery.edit("snapshot.json", format=2, more=1), "newer format"),
    "a newer run": (lambda forgery: forgery.edit("run.json", format=99), "newer format"),
    "a path upward": (with_part("evidence/../../escaped"), "unsafe"),
    "an absolute path": (with_part("/escaped"), "unsafe"),
    "a link": (a_link, "unsafe"),
    "local settings": (with_part("local.json", b"{}"), "unsafe"),
    "a git hook": (with_part("checkpoints.git/hooks/post-update"), "unsafe"),
    "a message for the agent": (with_part("inbox/steer-1"), "unsafe"),
    "evidence outside": (evidence_outside, "unsafe"),
    "a tree upward": (with_app_entry("40000", ".."), "unsafe"),
    "a tree with .git": (with_app_entry("40000", ".GIT"), "unsafe"),
    "a tree with an escape code": (with_app_entry("100644", "a\x1b[2J"), "unsafe"),
    "a submodule": (with_app_entry("160000", "other"), "unsafe"),
    "a zip bomb": (lambda forgery: forgery.parts.update({"evidence/qa-1/a.log": bytes(80 << 20)}), "oversized"),
    "a huge spec": (lambda forgery: forgery.parts.update({"spec.md": bytes(3 << 20)}), "oversized"),
    "a tree bomb": (trees_that_multiply, "oversized"),
    "a tree bomb in the history": (a_history_that_multiplies, "oversized"),
    "a delta bomb": (a_delta_that_asks_for_a_terabyte, "oversized"),
    "a recording bomb": (with_part("recordings/generator.jsonl", LONG_REQUEST), "oversized"),
    "an id that is a path": (lambda forgery: forgery.edit("run.json", id="../escaped"), "damaged"),
    "a journal of noise": (with_part("journal.jsonl", b"noise\n"), "damaged"),
    "an empty journal": (with_part("journal.jsonl", b""), "damaged"),
    "a recording of noise": (with_part("recordings/app.jsonl", b"[]\n"), "damaged"),
    "a pack of noise": (with_part("checkpoints.pack", b"PACK\0\0\0\2\0\0\0\1noise"), "damaged"),
    "no pack": (lambda forgery: forgery.parts.pop("checkpoints.pack"), "damaged"),
    "a file that is also a folder": (with_part("inputs/checks"), "damaged"),
    "a missing checkpoint": (a_checkpoint_that_is_not_there, "damaged"),
    "a checkpoint with another tree": (a_checkpoint_with_another_tree, "damaged"),
}


@pytest.mark.parametrize(("change", "reason"), FORGERIES.values(), ids=FORGERIES)
def test_a_forged_snapshot_is_refused_by_name(forgery, tmp_path, change, reason):
    change(forgery)
    assert f"({reason})" in refusal(forgery.seal())
    assert not list(tmp_path.rglob("escaped"))


def test_any_cut_and_any_changed_byte_is_refused(forgery):
    whole, chance = forgery.path.read_bytes(), random.Random(4)
    for length in [10, len(whole) - 1, *chance.sample(range(10, len(whole)), 30)]:
        forgery.path.write_bytes(whole[:length])
        assert "(truncated)" in refusal(forgery.path)
    for place in [0, len(whole) - 1, *chance.sample(range(len(whole) - 71), 100)]:
        forgery.path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert "(altered)" in refusal(forgery.path)


def test_another_kind_of_file_is_bad_input(small_run, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    assert "(not a snapshot)" in (farm := Farm(tmp_path))("restore", "notes.txt").exited(2).err
    assert contents(farm.home) == {}


def test_a_compressed_layer_never_reaches_the_engine(forgery):
    layers = {"sandbox": ["a" * 64], "evaluator": ["a" * 64]}
    forgery.edit("snapshot.json", images={"architecture": "amd64", "layers": layers})
    forgery.parts[f"layers/{'a' * 64}.tar"] = gzip.compress(bytes(1 << 20))
    assert "(oversized)" in refusal(forgery.seal(), trust_images=True)


def test_its_settings_cannot_say_what_it_may_do_here(forgery):
    stored = json.loads(forgery.parts["run.json"])["settings"]
    sandbox = {"allow_hosts": ["example.org"], "runtime": "other", "images": f"carried-{'0' * 16}"}
    wishes = {"on_end": "touch ran", "sandbox": sandbox, "gateway": {"server_tools": ["web_fetch"]}}
    forgery.edit("run.json", settings=stored | wishes)
    run = restore(forgery.seal(), own := Settings(), None, False, print)[0]
    assert (run.settings.on_end, run.settings.sandbox, run.settings.gateway) == (None, own.sandbox, own.gateway)
    assert b"touch ran" not in b"".join(contents(run.folder).values())
