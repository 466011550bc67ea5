"""Stores a snapshot of a small scripted run in today's format: python -m tests.stored.make

Run it when the format's number rises. The files that are here already stay as they are.
"""

import json
import tempfile
from pathlib import Path

from farm.gateway.recording import read_exchanges
from farm.snapshots.archive import FORMAT
from tests.snapshots import story
from tests.support import counter, notes
from tests.support.cli import Farm
from tests.support.model import Model, say


def main():
    with tempfile.TemporaryDirectory() as folder:
        farm = Farm(Path(folder), model := Model())
        try:
            model.script("planner", say("# Tally\n\nA number that goes up."))
            model.script("contract", notes.contract("Add counts one up"))
            story.script(model)
            model.script("evaluator", notes.look() + counter.checks(c1_adds=counter.ADDS), notes.report())
            run = farm.build("--name", "stored", prompt="A counter").exited(0).run
            farm("mark", "stored", "C1", "passed").exited(0)
            for path in run.recordings.iterdir():  # requests are large, and a replay makes its own
                path.write_text("".join(json.dumps(vars(exchange)) + "\n" for exchange, _ in read_exchanges(path)))
            farm("snapshot", "stored", "-o", Path(__file__).with_name(f"format-{FORMAT}.farm")).exited(0)
        finally:
            farm.clean_up(containers=True)
            model.close()


if __name__ == "__main__":
    main()
