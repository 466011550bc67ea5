"""A working game-asset studio on the scaffold, and defects that can be switched into its source.

python -m tests.support.studio DIR [--group N] [DEFECT...]
"""

import argparse
import tomllib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from farm.assets import SCAFFOLD, Files, read_folder
from farm.judging.runner import Runner, runner
from farm.judging.stage import stage
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.settings.load import load
from farm.site import open_site

ROOT = Path(__file__).parents[1] / "apps" / "studio"
CRITERIA = ROOT / "criteria.md"
CHECKS = read_folder(ROOT / "checks")
DEFECTS = tomllib.loads((ROOT / "defects.toml").read_text())


def group(number: int) -> list[str]:
    return [name for name, defect in DEFECTS.items() if defect["group"] == number]


def files(defects: Iterable[str] = ()) -> Files:
    app = read_folder(SCAFFOLD) | read_folder(ROOT / "app")
    for name in defects:
        for edit in DEFECTS[name]["edits"]:
            file, old = app[edit["file"]], edit["old"].encode()
            assert file.content.count(old) == 1, f"{name}: {edit['old']!r} must occur once in {edit['file']}"
            app[edit["file"]] = file._replace(content=file.content.replace(old, edit["new"].encode()))
    return app


def write(folder: Path, defects: Iterable[str] = ()) -> Path:
    for name, file in files(defects).items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
    return folder


@asynccontextmanager
async def staged(defects: Iterable[str] = (), settings: Iterable[str] = (), kept: int = 0) -> AsyncIterator[Runner]:
    """The app on a stage with the farm's runner beside it, and no model. The run goes under FARM_HOME."""
    brief = Brief(job="eval", prompt="Tilebench", settings=load(list(settings), {}))
    run, owner = create(Submission(brief, files(defects)))
    with owner:
        async with open_site(run, None, print) as site, stage(site, run.state.checkpoints[0], kept) as app:
            assert not app.startup.failed_step, app.startup.log
            async with runner(site, app, run.evidence("checks")) as checker:
                yield checker


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the studio app, with these defects.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--group", type=int, choices=sorted({defect["group"] for defect in DEFECTS.values()}))
    parser.add_argument("defects", nargs="*", metavar="DEFECT", help=", ".join(DEFECTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.defects) - set(DEFECTS):
        parser.error(f"no such defect: {', '.join(sorted(unknown))}")
    write(arguments.folder, {*arguments.defects, *group(arguments.group)})
