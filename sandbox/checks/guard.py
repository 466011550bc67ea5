"""Watches a check as it runs. It counts only if it asserts on the outcome after its last action, and fakes nothing."""

import ast
import functools
import sys
from collections.abc import Callable
from typing import Any

from playwright import sync_api as playwright
from playwright.sync_api._generated import APIResponseAssertions, LocatorAssertions, PageAssertions

from sandbox.harness.app import App
from sandbox.harness.sound import Sound

ACTIONS = frozenset(
    "goto reload go_back go_forward click dblclick tap hover fill clear type press press_sequentially insert_text "
    "check uncheck set_checked select_option set_input_files set_files drag_to drag_and_drop drop focus blur down "
    "wheel move restart".split()
)
REQUESTS = frozenset({"fetch", "get", "post", "put", "patch", "delete", "head"})
READINGS = frozenset(
    "url title content count all inner_text inner_html text_content all_inner_texts all_text_contents input_value "
    "get_attribute bounding_box screenshot aria_snapshot is_visible is_hidden is_enabled is_disabled is_checked "
    "is_editable cookies path save_as suggested_filename status ok json text body sql peek "
    "level audible pitch pitches".split()
)
FAKES = frozenset(
    "route route_from_har route_web_socket add_init_script add_script_tag add_style_tag set_content expose_function "
    "expose_binding dispatch_event evaluate evaluate_all evaluate_handle eval_on_selector eval_on_selector_all "
    "wait_for_function new_cdp_session new_browser_cdp_session new_context".split()
)
WATCHED = (
    *(playwright.Browser, playwright.BrowserContext, playwright.Page, playwright.Frame, playwright.Locator),
    *(playwright.JSHandle, playwright.ElementHandle, playwright.Mouse, playwright.Keyboard, playwright.Touchscreen),
    *(playwright.FileChooser, playwright.Download, playwright.Response, playwright.APIRequestContext, App, Sound),
    *(LocatorAssertions, PageAssertions, APIResponseAssertions),
)


class Guard:
    def __init__(self, checks_folder: str) -> None:
        self.checks_folder = checks_folder
        self.begin()
        for cls in WATCHED:
            for name, member in list(vars(cls).items()):
                if isinstance(member, property) and member.fget and name in READINGS:
                    setattr(cls, name, property(self.watched(cls, name, member.fget)))
                elif callable(member) and not name.startswith("_"):
                    setattr(cls, name, self.watched(cls, name, member))

    def begin(self) -> None:
        self.observed = self.asserted = False
        self.faked = ""

    def passed_assert(self, source: str) -> None:
        """`source` runs to the end of its line, so more statements may follow."""
        statement = ast.parse(f"assert {source.strip() or 0}").body[0]
        assert isinstance(statement, ast.Assert)
        test = statement.test
        options = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) else [test]
        if self.observed and all(any(isinstance(node, ast.Name) for node in ast.walk(option)) for option in options):
            self.asserted = True

    def watched(self, cls: type, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        is_request = cls is playwright.APIRequestContext and name in REQUESTS
        is_action = name in ACTIONS or is_request or (cls, name) == (playwright.Mouse, "up")
        is_assertion = name.startswith(("to_", "not_to_"))
        if not (is_action or is_assertion or name in READINGS or name in FAKES):
            return method

        @functools.wraps(method)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            caller = sys._getframe(1).f_code
            if name in FAKES and caller.co_filename.startswith(self.checks_folder):
                self.faked = f"`{name}` can fake the app's network or code. Use real input, and app.peek(js) to read."
                raise RuntimeError(self.faked)
            result = method(*arguments, **options)
            if is_action:
                self.observed, self.asserted = is_request, False
            elif is_assertion:
                self.observed = self.asserted = True
            elif name in READINGS and not caller.co_name.startswith("_note"):
                self.observed = True
            return result

        return wrapper
