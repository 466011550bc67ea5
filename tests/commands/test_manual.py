"""The manual agrees with the product, and its shell examples run."""

import os
import re
import shlex
from pathlib import Path

from farm.cli.reference import reference
from tests.support import counter
from tests.support.cli import Farm, git
from tests.support.model import say

ROOT = Path(__file__).parents[2]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference() + "\n"


def test_every_link_leads_to_a_file_and_its_heading():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def example(farm, name, *arguments):
    shell = Farm(farm.folder / name)
    (command := shell.folder / "farm").write_text(f'#!/bin/sh\nexec {shlex.join(farm.command)} "$@"\n')
    command.chmod(0o755)
    shell.command = [ROOT / "examples" / f"{name}.sh"]
    shell.environment = farm.environment | {"PATH": f"{shell.folder}{os.pathsep}{os.environ['PATH']}"}
    return shell(*arguments, cwd=farm.folder).exited(0)


def test_a_batch_is_built_once_then_handed_over_and_reproduced_elsewhere(farm, model):
    def generator(request):
        return counter.write_app() if "Build it." in request.new else say()

    generator.forever = True
    model.script("generator", generator)
    farm.environment["FARM_RECIPE"] = "solo"
    (prompts := farm.folder / "my prompts").mkdir()
    for name in ("sheep", "visitors"):
        (prompts / f"{name}.md").write_text(f"Count {name}")

    example(farm, "batch", "my prompts", "apps")
    paid = model.ledger_usd
    example(farm, "batch", "my prompts", "apps")
    assert model.ledger_usd == paid > 0
    assert sorted(path.parent.name for path in farm.folder.glob("apps/*/server.py")) == ["sheep", "visitors"]

    example(farm, "hand-over", "sheep", "for ann")
    assert "Count sheep" in (farm.folder / "for ann/report.html").read_text()
    assert "server.py" in git(farm.folder / "for ann/repository", "ls-files")

    farm("snapshot", "sheep", "-o", "sheep.farm").exited(0)
    colleague = Farm(farm.folder / "colleague")
    example(colleague, "reproduce", farm.folder / "sheep.farm")
    assert [run["status"] for run in colleague("ls", "--json").json] == ["built", "built"]
    assert colleague.containers() == []
