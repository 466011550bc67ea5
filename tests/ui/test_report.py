"""What only the report must do: stand alone, and stay small."""

import os

from playwright.sync_api import expect

from farm.ui import report
from farm.ui.history import History
from farm.ui.rendering import ticks
from tests.ui import stories


def test_the_overview_needs_no_script_and_no_other_file(served, browser):
    page, requests = browser.new_page(java_script_enabled=False), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := (served.farm.folder / "notes.html").as_uri())
    expect(page.get_by_role("link", name="C2 failed in qa-1")).to_be_visible()
    expect(page.get_by_alt_text("The app at its best checkpoint")).to_have_js_property("naturalWidth", 640)
    assert [request for request in requests if not request.startswith("data:")] == [url]
    page.close()


def test_a_report_tells_nothing_of_the_machine_it_was_made_on(served, home):
    story = stories.Story("private", flags={"on_end": "notify secret-hook"})
    story.run.notice("delivered", f"The repository is in {served.farm.folder}.")
    text = report.report(History(story.end("built", "It comes up.").folder))
    assert "It comes up." in text
    assert "secret-hook" not in text
    assert str(served.farm.folder) not in text


def test_a_long_run_loses_its_longest_outputs_and_last_pictures_and_says_so(home, page, tmp_path):
    story = stories.Story("long")
    story.begin("build-1", "generator")
    for number in range(10):
        image = stories.picture(number) + os.urandom(report.PICTURES // 10)
        story.turn(f"Turn {number}.", output="x" * (report.CONVERSATIONS // 8), image=image)
    for number in range(10, 45):
        story.turn(f"Turn {number}.")
    (file := tmp_path / "long.html").write_text(report.report(History(story.end("stopped", "").folder)))
    assert file.stat().st_size < report.PICTURES + (1 << 20)
    page.goto(f"{file.as_uri()}#conversations/build-1/generator/1")
    expect(page.get_by_text("A picture is left out")).to_have_count(3)
    expect(page.get_by_text("characters are left out")).to_have_count(10)
    page.get_by_role("link", name="2", exact=True).click()
    expect(page.get_by_text("Turn 44.")).to_be_visible()


def test_only_the_longest_messages_are_cut_to_fit():
    assert report.fair_limit([1000, 9000, 50_000], room=7000, most=50_000) == 3000
    assert report.fair_limit([1000, 2000], room=7000, most=50_000) == 50_000


def test_backticks_become_code_and_all_else_stays_text():
    assert ticks("every `<must>` & more") == "every <code>&lt;must&gt;</code> &amp; more"
