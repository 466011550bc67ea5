"""One lane's pytest session: claims checks that no other lane has, and runs each until its result is known."""

import json
import re
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Error

from sandbox.checks.failures import describe
from sandbox.checks.guard import Guard
from sandbox.checks.remote_lane import RemoteLane
from sandbox.checks.source import Suite
from sandbox.harness.app import App
from sandbox.harness.crowding import slowdown
from sandbox.harness.lane import Lane
from sandbox.harness.processes import StepFailed
from sandbox.protocol import EVIDENCE, SUBJECT, CheckJob, CheckResult, CheckStatus

TIME_LIMIT_S = 60
AI_TIME_LIMIT_S = 240
CHECK_BUGS = (NameError, SyntaxError, ImportError, AttributeError, pytest.FixtureLookupError)


class RunnerBroken(Exception):
    """The browser or the stage failed, which says nothing about the app or the check."""


def name_of(item: pytest.Item) -> str:
    """Without the browser's name, since there is no other."""
    return re.sub(r"\[chromium\]|(?<=\[)chromium-", "", item.nodeid)


class Worker:
    def __init__(
        self, job: CheckJob, suite: Suite, lane: Lane | RemoteLane, results: Path, takes_longest: bool
    ) -> None:
        self.job, self.suite, self.running_lane, self.results = job, suite, lane, results
        self.takes_longest = takes_longest
        self.guard = Guard(str(suite.folder))
        self.error: BaseException | None = None
        self.error_phase = ""
        self.contacted = self.tracing = False
        self.app_errors: list[str] = []
        self.evidence: dict[str, None] = {}

    @pytest.fixture(scope="session")
    def lane(self) -> Lane | RemoteLane:
        return self.running_lane

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and report.nodeid in self.suite.files:
            for check in self.suite.files[report.nodeid].checks:
                name = f"{report.nodeid}::{check}"
                self.save(CheckResult(name, self.suite.digest(name), "invalid", report.longreprtext[-600:]))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        # Long checks mostly wait, for sound or a restart. They go first, while one lane keeps the cores busy.
        by_length = sorted(session.items, key=lambda item: self.job.seconds.get(name_of(item), 0))
        for item in by_length[::-1] if self.takes_longest else by_length:
            name = name_of(item)
            digest = self.suite.digest(name)
            if self.job.only and not any(part in name for part in self.job.only):
                continue
            if not self.claim(digest):
                continue
            settled = digest in self.job.settled
            self.save(CheckResult(name, digest, "settled") if settled else self.decide(item, digest))
        return True

    def claim(self, what: str) -> bool:
        """True for the first lane that asks."""
        with suppress(FileExistsError):
            (self.results / f"{what}.claim").touch(exist_ok=False)
            return True
        return False

    def save(self, result: CheckResult) -> None:
        (self.results / f"{result.digest}.json").write_text(json.dumps(asdict(result)))

    def decide(self, item: pytest.Item, digest: str) -> CheckResult:
        began, name = time.monotonic(), name_of(item)
        suspect = name in self.job.suspect
        seconds = AI_TIME_LIMIT_S if item.get_closest_marker("ai") else TIME_LIMIT_S
        item.add_marker(pytest.mark.timeout(round(seconds * slowdown())))
        self.evidence = {}
        attempts = [self.attempt(item, new_backend=suspect)]
        status = attempts[0][0]
        # A second run of an AI feature would cost money, and prove little.
        unproven = digest not in self.job.proven and not item.get_closest_marker("ai")
        if self.job.confirm and (status == "failed" or suspect or (status == "passed" and unproven)):
            attempts += [self.attempt(item, suspect, trace=suspect or status == "failed") for _ in range(1 + suspect)]
        if len({outcome for outcome, _ in attempts}) > 1:
            status = "flaky"
        detail = next((detail for _, detail in attempts if detail), "")
        return CheckResult(name, digest, status, detail, round(time.monotonic() - began, 2), list(self.evidence))

    def attempt(self, item: pytest.Item, new_backend: bool, trace: bool = False) -> tuple[CheckStatus, str]:
        self.error, self.contacted, self.tracing = None, False, trace
        self.app_errors = []
        self.guard.begin()
        if new_backend:
            with suppress(StepFailed):  # the check's own reset reports it
                self.running_lane.reset(new_backend=True)
        # With the session as the next item, the browser outlives the check.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
        return self.outcome(self.error)

    def outcome(self, error: BaseException | None) -> tuple[CheckStatus, str]:
        if self.guard.faked:
            return "invalid", self.guard.faked
        if isinstance(error, pytest.skip.Exception):
            return "skipped", str(error)
        if isinstance(error, pytest.FixtureLookupError):
            return "invalid", f"There is no fixture `{error.argname}`. Use `page` and `app`."
        if error:
            detail = describe(error, self.suite.texts())
            in_our_fixtures = self.error_phase == "setup" and not re.match(r"\w+\.py:\d+: ", detail)
            if (in_our_fixtures and not isinstance(error, StepFailed)) or isinstance(error, ConnectionError):
                raise RunnerBroken(detail)
            # A crash is often why an assertion failed.
            detail += "".join(f"\nAlso: {text}" for text in self.app_errors[:3] if text not in detail)
            return "invalid" if isinstance(error, CHECK_BUGS) else "failed", detail
        if not self.contacted:
            return "invalid", "It never opened the app or called its API."
        if not self.guard.asserted:
            return "invalid", "It asserts nothing about the app after its last action."
        return "passed", ""

    def pytest_assertion_pass(self, orig: str) -> None:
        self.guard.passed_assert(orig)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Function) -> None:
        if self.tracing and isinstance(app := item.funcargs.get("app"), App):
            app.contexts[0].tracing.start(screenshots=True, snapshots=True)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        if call.excinfo and call.when != "teardown":
            self.error, self.error_phase = call.excinfo.value, call.when
        if call.when == "call" and isinstance(app := item.funcargs.get("app"), App):
            self.contacted, self.app_errors = app.contacted, app.unexpected_errors()
            with suppress(Error):
                self.keep_evidence(app, name_of(item))
        return (yield)

    def needs_picture(self, name: str) -> bool:
        """Kept checks that pass again were pictured in an earlier round, so one for each criterion will do."""
        subject = SUBJECT.search(name)
        return not subject or self.suite.digest(name) not in self.job.proven or self.claim("".join(subject.groups()))

    def keep_evidence(self, app: App, name: str) -> None:
        stem = re.sub(r"\W+", "-", name.replace(".py::", "-"))[:150]

        def path(suffix: str) -> Path:
            self.evidence[stem + suffix] = None
            return Path(EVIDENCE, stem + suffix)

        if self.error:
            path(".log").write_text(self.running_lane.log())
        if self.error and self.tracing:
            app.contexts[0].tracing.stop(path=path(".zip"))
        pages = [page for context in app.contexts for page in context.pages]
        if pages and (self.error or (f"{stem}.jpg" not in self.evidence and self.needs_picture(name))):
            picture = pages[-1].screenshot(type="jpeg", quality=60, caret="initial")
            path(".jpg").write_bytes(picture)
