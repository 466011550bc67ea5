"""What only the dashboard does: the list, live updates and actions."""

from playwright.sync_api import expect

from farm.runs import inbox
from farm.runs.marks import read_marks
from farm.runs.results import Contract
from tests.ui import stories
from tests.ui.browser import is_drawn


def test_the_list_follows_a_run_from_its_start_to_the_death_of_its_controller(served, home, page):
    page.goto(served.url)
    page.get_by_label("Compare museum").check()
    story = stories.Story("sprout", stories.MARKUP, note="From a stranger.")
    story.begin("plan", "planner")
    story.turn("Planning.", usd=1.25)
    row = page.locator(f"#run-{story.run.id}")
    for text in ("running", "plan", "$1.25", stories.MARKUP, "From a stranger."):
        expect(row).to_contain_text(text)
    story.lock.close()
    expect(row.locator(".badge")).to_have_text("error")
    expect(page.get_by_label("Compare museum")).to_be_checked()
    expect(page.get_by_label("Compare museum")).to_be_focused()


def test_the_list_is_filtered_and_its_thumbnail_is_of_the_best_round(served, page):
    page.goto(served.url)
    page.get_by_role("searchbox").fill("Tides design")
    page.keyboard.press("Enter")
    expect(page.locator(".runs > li")).to_have_count(1)
    assert page.locator(".runs img").get_attribute("src").endswith("/qa-2/desktop.png")
    assert is_drawn(page.locator(".runs img"))


def test_two_runs_stand_side_by_side(served, page):
    page.goto(served.url)
    page.get_by_label("Compare notes").check()
    page.get_by_role("button", name="Compare two").click()
    expect(page.get_by_role("status")).to_contain_text("Tick two")
    page.get_by_label("Compare museum").check()
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator(".sides > section")).to_contain_text(["$4.20", "A note on this run."])
    expect(page.get_by_role("row", name="recipe design app")).to_be_visible()


def test_a_live_run_updates_under_a_half_typed_message_and_can_be_steered_and_stopped(served, home, page):
    story = stories.Story("growing")
    story.begin("contract", "evaluator")
    page.goto(f"{served.url}runs/{story.run.id}/overview")
    page.get_by_label("A message for the agent").fill("Use larger")
    story.finish(Contract(criteria=stories.CRITERIA))
    stories.judge_notes(story, 1, passes=False)
    expect(page.get_by_role("link", name="C2 failed in qa-1")).to_be_visible()
    page.keyboard.type(" type\n")
    expect(page.get_by_text("Messages that wait for the agent: 1")).to_be_visible()
    assert [path.read_text() for path in inbox.messages(story.run.folder)] == ["Use larger type"]
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Stopping")).to_be_disabled()
    assert inbox.is_asked_to_stop(story.run.folder)
    story.end("stopped", "It was asked to.")
    expect(page.locator(".outcome")).to_have_text("stopped It was asked to.")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)


def test_a_conversation_grows_while_an_unfolded_call_stays_open(served, home, page):
    story = stories.Story("talking")
    story.begin("build-1", "generator")
    story.turn("First.", "cat notes.py", "what the file holds")
    page.goto(f"{served.url}runs/{story.run.id}/conversations/build-1/generator/1")
    page.locator("summary", has_text="cat notes.py").click()
    story.turn("Second.")
    expect(page.get_by_text("Second.")).to_be_visible()
    expect(page.get_by_text("what the file holds")).to_be_visible()


def test_disagreeing_leaves_marks_for_calibration(served, home, page):
    run = stories.notes("disputed")
    page.goto(f"{served.url}runs/{run.id}/rounds/qa-2/C2")
    page.get_by_text("I disagree").click()
    page.get_by_label("Because").fill("It comes back in a second tab.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("A person says: failed. It comes back in a second tab.")).to_be_visible()
    page.get_by_role("link", name="in qa-2").click()
    page.get_by_text("I disagree on visual_design").click()
    page.get_by_role("combobox").select_option("3")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("A person says: 3.")).to_be_visible()
    marks = [(mark.step, mark.subject, mark.should_be) for mark in read_marks(run)]
    assert marks == [("qa-2", "C2", "failed"), ("qa-2", "visual_design", 3)]
