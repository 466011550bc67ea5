"""The host's Chromium, and the dashboard as a user starts it."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.cli import wait_until


@contextmanager
def chromium():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert program, "Install Chromium: apt-get install chromium-headless-shell"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


def first_line(process):
    out = process.stem.with_suffix(".out")
    wait_until(lambda: out.read_text().endswith("\n") or process.poll() is not None)
    assert process.poll() is None, process.stem.with_suffix(".err").read_text()
    return out.read_text().splitlines()[0]


@contextmanager
def dashboard(farm):
    process = farm.start("ui")
    try:
        yield first_line(process)
    finally:
        process.terminate()
        farm.finish(process).exited(0)


def is_drawn(picture):
    picture.scroll_into_view_if_needed()
    return picture.evaluate("image => image.decode().then(() => image.naturalWidth > 0)")
