"""The pytest plugin: `page` and `app`, on reset data and a fresh browser context for every check."""

import os
from collections.abc import Callable, Generator
from typing import Any

import pytest
from playwright.sync_api import BrowserContext, Page, expect

from .app import CONTEXT_OPTIONS, TIMEOUT_MS, App, launch_options
from .crowding import slowdown
from .lane import Lane

AI_TIMEOUT_MS = 90_000


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ai: the check makes the app call a model, and needs ANTHROPIC_API_KEY")


def pytest_runtest_setup(item: pytest.Item) -> None:
    ai = item.get_closest_marker("ai")
    if ai and not os.environ.get("ANTHROPIC_API_KEY"):
        pytest.skip("checks an AI feature: set ANTHROPIC_API_KEY to run it")
    expect.set_options(timeout=AI_TIMEOUT_MS if ai else TIMEOUT_MS * slowdown())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None]:
    yield
    if isinstance(app := item.funcargs.get("app"), App):
        app.settle()
        if unexpected := app.unexpected_errors():
            raise AssertionError("The app broke during the check: " + "; ".join(unexpected))


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args: dict[str, Any]) -> dict[str, Any]:
    return {**launch_options(), **browser_type_launch_args}


@pytest.fixture
def app(lane: Lane, new_context: Callable[..., BrowserContext]) -> App:
    lane.reset()
    return App(lane, lambda: new_context(base_url=lane.url, **CONTEXT_OPTIONS))


@pytest.fixture
def page(app: App) -> Page:
    return app.page
