"""Hosts that are not plain: Docker by a context, an engine that goes away, a company's proxy and authority."""

import io
import json
import tempfile
import zipfile
from pathlib import Path

import pytest

from farm.assets import File, as_tar
from farm.containers import engine, host
from tests.guards.story import Story, notices
from tests.support import counter
from tests.support.cli import docker, wait_until
from tests.support.model import Model, bash, say
from tests.support.servers import Forwarder, company_certificate, company_proxy, website

WHEEL = "tiny-1.0-py3-none-any.whl"
INSTALLS = """mkdir /tmp/try && cd /tmp/try && npm install --silent tiny && node -p "'npm ' + require('tiny')"
uv pip install -q --python /usr/bin/python3 --target by-uv tiny && cat by-uv/tiny.py
/opt/farm/venv/bin/pip install -q --disable-pip-version-check --target by-pip tiny && cat by-pip/tiny.py"""


@pytest.fixture
def forwarder(farm):
    """The command reaches the engine through this, by a context and nothing else."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        forwarder = Forwarder(path := Path(folder, "engine"), engine.address().partition("unix://")[2])
        forwarder.address = f"unix://{path}"
        docker("--config", folder, "context", "create", "mine", "--docker", f"host={forwarder.address}")
        Path(folder, "config.json").write_text('{"currentContext": "mine"}')
        farm.environment = {name: value for name, value in farm.environment.items() if not name.startswith("DOCKER_")}
        farm.environment["DOCKER_CONFIG"] = folder
        with forwarder.serving:
            yield forwarder


def test_the_engine_of_the_current_context_is_used_and_named(farm, model, forwarder):
    assert forwarder.address in farm("doctor").exited(0).out
    forwarder.cut()

    assert f"No Docker engine answers at {forwarder.address}" in farm.solo().exited(4).err
    assert model.requests == []


def test_a_sandbox_is_kept_and_linked_again_after_the_engine_was_unreachable(farm, model, forwarder):
    story = Story(model)
    story.turn("unsaved", counter.write_app() + bash("echo in no checkpoint > /tmp/unsaved"))
    story.turn("outage", "true", look=lambda: (farm.containers(), forwarder.cut()))
    story.turn("after", "cat /tmp/unsaved", look=farm.containers)
    story.turn("end", say())

    building = farm.start("build", "A counter", "--recipe", "solo", "--json")
    wait_until(lambda: "Waiting up to 5 minutes" in building.stem.with_suffix(".err").read_text(), 300)
    forwarder.mend()
    built = farm.finish(building).exited(0)

    assert "in no checkpoint" in story["after"] and story.seen["after"] == story.seen["outage"][0]
    assert forwarder.address in notices(built, "outage")[0] and notices(built, "recovery") == []
    assert built.json["cost_usd"] == pytest.approx(model.ledger_usd) and farm.containers() == []


def mirror_pages():
    """One package named `tiny` for npm, and one for Python."""
    manifest, wheel = {"name": "tiny", "version": "1.0.0"}, io.BytesIO()
    version = manifest | {"dist": {"tarball": "https://mirror.test/npm/tiny.tgz"}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    files = {"package/package.json": json.dumps(manifest).encode(), "package/index.js": b"module.exports = 'works'"}
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "# Python works\n")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return {
        "/npm/tiny": ("application/json", json.dumps(listing).encode()),
        "/npm/tiny.tgz": ("application/octet-stream", as_tar({name: File(text) for name, text in files.items()})),
        "/python/tiny/": ("text/html", f'<a href="/{WHEEL}">{WHEEL}</a>'.encode()),
        f"/{WHEEL}": ("application/octet-stream", wheel.getvalue()),
    }


def test_one_setting_makes_the_model_npm_and_pip_trust_a_companys_authority(new_farm, tmp_path):
    tls = company_certificate(tmp_path, "model.test", "mirror.test")
    farm, model = new_farm(Model(tls))
    story = Story(model)
    story.turn("install", counter.write_app() + bash(INSTALLS))
    story.turn("end", say())
    with (
        website(mirror_pages(), tls) as mirror,
        company_proxy({"model.test:443": model.server.server_port, "mirror.test:443": mirror.server_port}) as proxy,
    ):
        own = [name for name in farm.environment if name in host.CA_VARIABLES or name.lower().endswith("_proxy")]
        farm.environment = {name: value for name, value in farm.environment.items() if name not in own} | {
            "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_port}",
            "ANTHROPIC_BASE_URL": "https://model.test",
            "UV_DEFAULT_INDEX": "https://mirror.test/python",
            "npm_config_registry": "https://mirror.test/npm/",
        }
        assert "set SSL_CERT_FILE" in farm.solo().exited(4).err
        farm.environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        farm.solo().exited(0)

    assert "npm works" in story["install"] and story["install"].count("Python works") == 2
    assert {target for target, _ in proxy.seen} == {"model.test:443", "mirror.test:443"}
