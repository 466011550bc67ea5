"""Scripted turns around tests/apps/counter, an app that is not on the scaffold."""

import shutil
import textwrap
from pathlib import Path

from farm.assets import read_folder
from tests.support.model import answer, bash, write

SOURCE = Path(__file__).parents[1] / "apps" / "counter"
HEAD = """import pytest
from playwright.sync_api import expect

def press(page, name):
    page.goto("/")
    page.get_by_role("button", name=name).click()
"""
ADDS = 'press(page, "Add")\nexpect(page.locator("output")).to_have_text("1", timeout=1500)'
BREAK_ADDING = "sed -i 's/count + 1/count + 2/' server.py"
MEND_ADDING = "sed -i 's/count + 2/count + 1/' server.py"


def write_app():
    """Replaces the scaffold."""
    turn = bash("git rm -rq . --ignore-unmatch")
    for path, file in read_folder(SOURCE).items():
        turn += write(path, file.content.decode())
    return turn


def checks(file="test_counter.py", head=HEAD, **bodies):
    """Each keyword is a check's name without `test_`. One whose name ends in `_ai` is marked so."""
    functions = [
        "@pytest.mark.ai\n" * name.endswith("_ai") + f"def test_{name}(page, app):\n{textwrap.indent(body, '    ')}\n"
        for name, body in bodies.items()
    ]
    return write(f"/checks/{file}", "\n".join([head, *functions]))


def evaluate(farm, model, criteria, *arguments, taste=()):
    app = shutil.copytree(SOURCE, farm.folder / "counter", dirs_exist_ok=True)
    (farm.folder / "criteria.md").write_text("".join(f"- {criterion}\n" for criterion in criteria))
    model.script("contract", answer(criteria=[], users_taste=list(taste)))
    return farm("eval", app, "--criteria", "criteria.md", "--json", *arguments)
