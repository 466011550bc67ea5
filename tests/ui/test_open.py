"""Opening an app from the dashboard, which is the one action that starts a container."""

from playwright.sync_api import expect

from farm.assets import read_folder
from tests.support import counter
from tests.ui.browser import dashboard
from tests.ui.stories import Story


def test_an_app_opens_in_a_tab_that_knows_nothing_of_the_dashboard_and_ends_with_it(farm, page, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(farm.home))
    run = Story("counter", app=read_folder(counter.SOURCE)).end("stopped", "")
    with dashboard(farm) as url:
        page.goto(f"{url}runs/{run.id}/checkpoints/0")
        page.get_by_role("button", name="Open the app").click()
        link = page.locator("#app-0 a")
        expect(link.or_(page.locator("#app-0 pre"))).to_contain_text("http://", timeout=300_000)
        with page.context.expect_page() as opened:
            link.click()
        app = opened.value
        app.get_by_role("button", name="Add").click()
        expect(app.locator("output")).to_have_text("1")
        assert app.evaluate("[document.referrer, document.cookie, window.opener]") == ["", "", None]
        assert farm.containers()
    assert not farm.containers()
