"""Puts a delivery's repository together: the history, then one commit of docs and checks."""

from pathlib import Path

from farm.assets import File
from farm.handoff.delivery import Delivery
from farm.handoff.documents import SCREENSHOT, documents
from farm.handoff.history import History
from farm.handoff.record import RECORD, Record, digest
from farm.handoff.suite import suite_of


def assemble(delivery: Delivery, path: Path) -> History:
    history = History(delivery.run, delivery.author, path)
    history.add_checkpoints(delivery.checkpoint)
    suite, earlier = suite_of(delivery), delivery.earlier
    picture = {SCREENSHOT: File(delivery.screenshot)} if delivery.screenshot else {}
    support = earlier.unedited(delivery.files, suite.support | picture)
    written = earlier.written | {path: digest(file.content) for path, file in support.items()}
    record = Record(criteria=delivery.criteria, suite=suite.folder, checks=suite.checks, written=written)
    files = support | suite.judged | documents(delivery, suite.folder, history.head) | {RECORD: record.as_file()}
    what = "the README, the hand-off note and the end-to-end checks" if suite.judged else "the README and hand-off note"
    history.add_files(delivery.checkpoint, f"Write {what}", files, suite.removed)
    return history
