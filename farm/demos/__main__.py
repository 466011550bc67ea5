"""Stores a finished run as the demo of its recipe. Only replies are kept: a replay makes its own requests."""

import json
import shutil
import sys

from farm.assets import DEMOS
from farm.gateway.recording import read_exchanges
from farm.runs.run import Run


def keep(run: Run, note: str) -> None:
    folder, settings = DEMOS / run.settings.recipe, run.settings
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "recordings").mkdir(parents=True)
    for path in run.recordings.iterdir():
        lines = (json.dumps(vars(exchange)) + "\n" for exchange, _ in read_exchanges(path))
        (folder / "recordings" / path.name).write_text("".join(lines))
    demo = {
        "prompt": run.brief.prompt,
        "note": note,
        "recorded": f"{run.state.last_at:%Y-%m-%dT%H:%M:%SZ}",
        "proven": run.state.proven,
        "settings": settings.model_dump(include={"recipe", "budget", "rounds"}) | {"proof": False},  # it is slow
    }
    (folder / "demo.json").write_text(json.dumps(demo, indent=2) + "\n")


if __name__ == "__main__":
    keep(Run.find(sys.argv[1]), sys.argv[2])
