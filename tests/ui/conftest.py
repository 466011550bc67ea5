from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.cli import Farm
from tests.ui import stories
from tests.ui.browser import chromium, dashboard

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Not for longer, since Playwright's event loop would stand in the way of other tests' own."""
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """One dashboard over a few finished runs, with a report of each."""
    farm = Farm(tmp_path_factory.mktemp("ui"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARM_HOME", str(farm.home))
        runs = [stories.notes(), stories.design(), stories.notes("markup", stories.MARKUP)]
    for run in runs:
        farm("report", run.id, "-o", f"{run.brief.name}.html").exited(0)
    with dashboard(farm) as url:
        yield SimpleNamespace(farm=farm, url=url, runs={run.brief.name: run for run in runs})


@pytest.fixture
def home(served, monkeypatch):
    """Lets a test add runs to the dashboard's home."""
    monkeypatch.setenv("FARM_HOME", str(served.farm.home))


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if the content security policy has to step in."""
    opened, faults = browser.new_context().new_page(), []
    opened.on("pageerror", lambda error: faults.append(error.message))
    opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield opened
    opened.context.close()
    assert not faults


@pytest.fixture(params=["dashboard", "report"])
def visit(request, served, page):
    """Opens a page of a run, in each medium."""

    def go(name, address="overview"):
        if request.param == "dashboard":
            page.goto(f"{served.url}runs/{served.runs[name].id}/{address}")
        else:
            page.context.set_offline(True)
            page.goto("about:blank")
            page.goto(f"{(served.farm.folder / f'{name}.html').as_uri()}#{address}")

    return go
