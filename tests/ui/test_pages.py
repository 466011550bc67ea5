"""A run's pages, in the dashboard and in the report alike."""

from playwright.sync_api import expect

from tests.ui.browser import is_drawn
from tests.ui.stories import ADDRESSES, MARKUP


def test_the_overview_shows_spend_by_role_and_scores_against_thresholds(visit, page):
    visit("notes")
    expect(page.get_by_role("banner")).to_contain_text("A note on this run.")
    expect(page.get_by_role("banner")).to_contain_text("$3.30")
    expect(page.locator(".timeline .key")).to_contain_text(["planner $0.50", "generator $2.30", "evaluator $0.50"])
    expect(page.locator(".fence .post")).to_have_count(2)
    chart = page.get_by_role("img", name="Functionality: 4 in qa-1, 8 in qa-2")
    low, high = (stalk.bounding_box()["y"] for stalk in chart.locator("path:not(.leaf)").all())
    assert high < chart.locator(".wire").bounding_box()["y"] < low
    for text in ("They are files now.", "make install", "A host was refused."):
        expect(page.get_by_role("main")).to_contain_text(text)


def test_a_cell_opens_its_evidence_by_keyboard(visit, page):
    visit("notes")
    page.get_by_role("link", name="C1 passed in qa-2").focus()
    for key in ("ArrowDown", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="C2 failed in qa-1")).to_be_visible()
    expect(page.get_by_text("def test_c2_delete")).not_to_contain_text("test_c1_add")
    assert is_drawn(page.get_by_alt_text("The page when the check ended"))
    page.get_by_text("The end of the app's log").press("Enter")
    expect(page.get_by_text("DELETE /notes/1 500")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the trace").press("Enter")
    assert download.value.path().read_bytes() == b"PK trace"
    page.go_back()
    page.get_by_role("link", name="C3 passed in qa-2").click()
    assert is_drawn(page.get_by_alt_text("The screenshot that was judged"))


def test_the_plan_and_diffs_can_be_read(visit, page):
    visit("notes", "plan")
    expect(page.get_by_role("heading", name="Features")).to_be_visible()
    for text in ("Keep notes.", "Deleting is missing.", "A deleted note stays deleted"):
        expect(page.get_by_text(text)).to_be_visible()
    page.get_by_role("link", name="Checkpoints").click()
    page.get_by_role("link", name="Checkpoint 2").click()
    expect(page.locator("summary")).to_have_text("notes.py +1 −1")
    expect(page.locator(".diff .removed")).to_contain_text("pass")
    expect(page.locator(".diff .added")).to_contain_text("commit()")


def test_a_search_leads_to_the_folded_tool_call_and_its_picture(visit, page):
    visit("notes", "conversations/build-1/generator/1")
    expect(page.get_by_text("the quince of round 1")).to_be_hidden()
    page.get_by_role("searchbox").fill("QUINCE of")
    page.keyboard.press("Enter")
    expect(page.get_by_text("2 matches.")).to_be_visible()
    page.get_by_role("link", name="quince of round 2").click()
    expect(page.locator("pre", has_text="the quince of round 2")).to_be_visible()
    assert is_drawn(page.get_by_alt_text("A picture that the agent saw"))


def test_a_design_run_is_a_gallery_with_its_best_round_marked(visit, page):
    visit("museum")
    expect(page.locator(".gallery h3")).to_have_text(["qa-1 failed 5.0", "qa-2 passed result 7.9", "qa-3 passed 6.7"])
    expect(page.locator(".gallery .best")).to_contain_text("Pivot: The hero looks like any other.")
    page.get_by_role("button", name="The app in qa-2").click()
    assert is_drawn(page.get_by_role("dialog").get_by_role("img"))
    page.keyboard.press("Escape")
    page.get_by_role("link", name="qa-2").click()
    expect(page.get_by_text("serious: low contrast")).to_be_visible()


def test_markup_stays_text_on_every_page_and_fits_a_phone(visit, page):
    page.set_viewport_size({"width": 360, "height": 740})
    for address in ADDRESSES:
        visit("markup", address)
        expect(page.get_by_role("banner")).to_contain_text(MARKUP)
        if address != "conversations":
            expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("main script, [onerror], [href^=javascript], [src='x.png']")).to_have_count(0)
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360], address
