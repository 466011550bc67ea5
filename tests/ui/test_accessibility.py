import pytest

from farm.containers import images
from tests.support.cli import docker
from tests.ui.stories import ADDRESSES

AUDIT = """async () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  const grave = violations.filter((rule) => ["serious", "critical"].includes(rule.impact));
  return grave.map((rule) => `${rule.id}: ${rule.nodes[0].html}`);
}"""


@pytest.fixture(scope="module")
def axe(built_images):
    image = images.tag("evaluator")
    return docker("run", "--rm", "--network=none", "--entrypoint=cat", image, "/opt/farm/axe.min.js")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_axe_finds_nothing_serious(axe, served, page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    notes, museum = (served.runs[name].id for name in ("notes", "museum"))
    for address in ("", f"compare?run={notes}&run={museum}", f"runs/{notes}/rounds/qa-1"):
        page.goto(served.url + address)
        page.evaluate(axe)
        assert page.evaluate(AUDIT) == [], address
        assert page.evaluate("document.documentElement.scrollWidth") == width, address
    page.goto((served.farm.folder / "notes.html").as_uri())
    page.evaluate(axe)
    for address in ADDRESSES:
        page.evaluate(
            "address => new Promise(shown => { onhashchange = () => shown(); location.hash = address })", address
        )
        assert page.evaluate(AUDIT) == [], address
