"""Scripted turns that build and judge a tiny notes app on the scaffold."""

import functools
import operator
from pathlib import Path

from farm.assets import read_folder
from tests.support.model import answer, bash, browser, write

SOURCE = Path(__file__).parents[1] / "apps" / "notes"
ROUTE = r"""printf '%s\n' 'from app.notes import router  # noqa' 'app.include_router(router, prefix="/api")' \
  >> backend/app/main.py"""
BREAK_SAVING = "sed -i 's/db.add(Note(title=note.title))/pass  # not saved/' backend/app/notes.py"
MEND_SAVING = "sed -i 's/pass  # not saved/db.add(Note(title=note.title))/' backend/app/notes.py"

SAVES_A_NOTE = """
from playwright.sync_api import expect

def test_c1_a_note_is_saved(page, app):
    page.goto("/")
    page.get_by_label("Title").fill("Milk")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("listitem")).to_have_text(["Milk"], timeout=3000)
    assert app.sql("select title from notes") == [{"title": "Milk"}]
"""


def write_app():
    files = [write(path, file.content.decode()) for path, file in read_folder(SOURCE).items()]
    return functools.reduce(operator.add, files) + bash(ROUTE)


def contract(*texts):
    return answer(criteria=[{"text": text, "must": True} for text in texts or ["A note is saved"]])


def look():
    return browser("page.goto('/')", screenshot=True)


def write_checks(source=SAVES_A_NOTE, name="test_notes.py"):
    return write(f"/checks/{name}", source)


def report(score=8, causes=None, **fields):
    dimensions = ("product_depth", "functionality", "visual_design", "code_quality")
    scores = [{"dimension": name, "score": score, "reason": f"about {name}"} for name in dimensions]
    explained = [{"id": id, "text": text} for id, text in (causes or {}).items()]
    return answer(**{"summary": "Judged.", "scores": scores, "causes": explained, **fields})
