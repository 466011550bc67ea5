"""What makes a check count, tried in a real browser."""

from tests.support import counter, notes
from tests.support.counter import ADDS, checks
from tests.support.model import bash, browser, say, write

SEES_ONE = 'expect(page.locator("output")).to_have_text("1")'
SEES_PAGE = 'expect(page).to_have_title("Counter")'


def results(finished):
    return {check["name"].partition("::test_")[2]: check for check in finished.json["verdict"]["checks"]}


def test_only_a_check_that_asserts_a_real_outcome_counts(farm, model):
    written = checks(
        u1_honest=ADDS,
        u1_starts_from_reset_data=ADDS,
        u1_outlives_a_restart=f"{ADDS}\napp.restart()\npage.reload()\n{SEES_ONE}",
        u1_second_user=f'{ADDS}\npage = app.second_user()\npage.goto("/")\n{SEES_ONE}',
        u1_by_api='assert app.api("GET", "/add").text() == "1"',
        u1_peeks='page.goto("/")\nassert app.peek("document.title") == "Counter"',
        u1_on_one_line='page.goto("/"); assert page.title() == "Counter"; assert page.url; seen = 1, 2',
        u1_between_pixels='page.goto("/")\nassert len(app.pixels(page.locator("body"), (1.5, 1.5))[0]) == 3',
        u1_expected_500=f'app.expect_error("/broken")\npress(page, "Fail")\n{SEES_PAGE}',
        u2_no_assertion='press(page, "Add")',
        u2_acts_last=f'{ADDS}\npage.get_by_role("button", name="Add").click()',
        u2_constant='press(page, "Add")\npage.title()\nassert True',
        u2_or_true='press(page, "Add")\nassert page.title() == "x" or True',
        u2_looks_at_nothing='done = True\npress(page, "Add")\nassert done',
        u2_never_opens_the_app='page.goto("data:text/html,<title>Counter</title>")\n' + SEES_PAGE,
        u2_routes=f'page.route("**/add", lambda route: route.fulfill(body="1"))\n{ADDS}',
        u2_hides_its_fake=f'try:\n    page.evaluate("Math.random = () => 1")\nexcept Exception:\n    pass\n{ADDS}',
        u2_peek_that_writes=f'page.goto("/")\napp.peek("document.title = \'x\'")\n{SEES_PAGE}',
        u2_typo=f"nonsense()\n{ADDS}",
        u3_page_error=f'press(page, "Throw")\n{SEES_PAGE}',
        u3_server_error=f'press(page, "Fail")\n{SEES_PAGE}',
        u3_looks_outside='page.goto("/")\nassert app.pixels(page.locator("output"), (900, 0)) == [(0, 0, 0)]',
        u3_writes_the_database='app.sql("create table t (id int)")',
    )
    written += checks("test_shell.py", "import subprocess\n" + counter.HEAD, u2_imports=ADDS)
    written += checks("test_skips.py", u2_skips='pytest.skip("no")')
    written += write("/checks/conftest.py", "def pytest_runtest_makereport(): raise SystemExit")
    model.script("evaluator", notes.look() + written, notes.report(), notes.report())

    judged = counter.evaluate(farm, model, ["adds", "is checked badly", "never breaks"]).exited(1)

    expected = {"u1": "passed", "u2": "invalid", "u3": "failed"}
    found = results(judged)
    assert len(found) == 25
    assert {name: check["status"] for name, check in found.items()} == {name: expected[name[:2]] for name in found}
    assert judged.statuses == {"U1": "passed", "U2": "unchecked", "U3": "failed"}
    assert "missing is not defined" in found["u3_page_error"]["detail"]
    assert "500 from GET /broken" in found["u3_server_error"]["detail"]
    assert "test_u2_acts_last does not count" in model.seen("evaluator")[2].new


def test_a_check_that_keeps_flipping_is_the_apps_defect(farm, model):
    coin = checks(u1_coin='assert app.api("GET", "/coin").text() == "heads"')
    model.script("evaluator", notes.look() + coin, notes.report(), notes.report())

    judged = counter.evaluate(farm, model, ["always heads"]).exited(1)

    assert "passed once and failed once" in model.seen("evaluator")[2].new
    assert (judged.statuses, results(judged)["u1_coin"]["status"]) == ({"U1": "failed"}, "flaky")


def test_a_check_of_an_ai_feature_calls_the_model_as_the_app(farm, model):
    asks = checks(u1_asks_ai='press(page, "Ask")\nexpect(page.locator("output")).not_to_have_text("0")')
    model.script("evaluator", notes.look() + asks, notes.report())
    model.script("app", say("Hello"))

    judged = counter.evaluate(farm, model, ["answers"]).exited(0)

    assert len(model.seen("app")) == 1
    assert '"role":"app"' in judged.run.journal.read_text()


def test_the_model_sees_bounded_pages_and_pictures_and_a_busy_page_rests(farm, model):
    huge = "page.set_content('<table>' + '<tr><td>row</td></tr>' * 5000 + '</table>')"
    tall = "page.set_viewport_size({'width': 1280, 'height': 12000})"
    features = "[crypto.randomUUID().length, !!new OffscreenCanvas(1, 1).getContext('webgl2')]"
    secure = f"page.goto('/')\npage.evaluate({features!r})"
    sizes = "import glob, PIL.Image as I; print([I.open(p).size for p in glob.glob('**/*.jpg', recursive=True)])"
    busy = browser("page.evaluate('setInterval(() => { for (t = Date.now(); Date.now() < t + 20; ); }, 25)')")
    earlier = browser("\n\ndef share(n): return 1 / n") + browser("share(0)")
    paused = bash("until grep -qs '(chromium.*) T' /proc/*/stat; do sleep 0.2; done; echo rests")
    model.script("evaluator", browser(secure) + earlier + busy + paused + browser(huge))
    model.script("evaluator", browser(tall, screenshot=True))
    model.script(
        "evaluator",
        bash(f'cd ~/conversation && /opt/farm/venv/bin/python -c "{sizes}"') + checks(u1_adds=ADDS),
        notes.report(),
    )

    judged = counter.evaluate(farm, model, ["adds"]).exited(0)

    seen = model.seen("evaluator")
    assert "[36, True]" in seen[1].new and "rests" in seen[1].new
    assert "def share(n): return 1 / n\nZeroDivisionError" in seen[1].new
    assert "more characters]" in seen[1].new and len(seen[1].new) < 9000
    assert "[(167, 1568)]" in seen[3].new
    original = (judged.run.evidence("qa-1") / "shot-1.png").read_bytes()
    assert int.from_bytes(original[20:24]) == 12000
