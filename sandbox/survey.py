"""Takes pictures of an app's first page at two widths, and audits its accessibility with axe-core."""

from pathlib import Path

from playwright.sync_api import Error

from sandbox.browser import session
from sandbox.checks.remote_lane import RemoteLane
from sandbox.harness.app import App
from sandbox.protocol import SCREENSHOTS, Survey, send

AXE = Path("/opt/farm/axe.min.js")
SCREENS = {"desktop": (1280, 800), "phone": (390, 844)}


def audit(app: App, screen: str) -> dict[str, str]:
    width, height = SCREENS[screen]
    app.page.set_viewport_size({"width": width, "height": height})
    app.page.goto("/")
    app.settle()
    app.page.wait_for_timeout(600)  # entrance animations
    app.page.screenshot(path=Path(SCREENSHOTS, f"{screen}.png"), timeout=20_000)
    app.page.evaluate(AXE.read_text())
    found = {
        rule["id"]: f"{rule['impact']}: {rule['help']} ({len(rule['nodes'])}, like {rule['nodes'][0]['target'][0]})"
        for rule in app.page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
    }
    if (content := app.page.evaluate("document.documentElement.scrollWidth")) > width:
        found[f"overflow-{screen}"] = f"serious: the page is {content} px wide on a {width} px screen"
    return found


if __name__ == "__main__":
    findings: dict[str, str] = {}
    with session(RemoteLane(0)) as browser:
        for name in SCREENS:
            try:
                findings |= {
                    key: f"{text} [{name}]" for key, text in audit(browser.app, name).items() if key not in findings
                }
            except Error as error:
                findings[name] = f"The page could not be audited at {name} width: {error.message.splitlines()[0]}"
    send(Survey([text[:300] for text in findings.values()][:40]))
