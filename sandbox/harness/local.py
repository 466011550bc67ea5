"""The `lane` fixture for running checks on this machine, against the working tree."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from . import data
from .lane import Lane, copy_app, prepare
from .manifest import Manifest, ManifestError
from .processes import StepFailed, run_step

TEMPLATE = "E2E_TEMPLATE_URL"  # in the environment, so that parallel workers find it
MAX_LANES = 4
CHECKS_A_LANE = 5


class LaneWithoutDatabase(Lane):
    def reset(self, new_backend: bool = False) -> None:
        self.close()
        copy_app(self.root, self.folder)
        self.database_url = ""
        self.start()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


def template_database(root: Path, server_url: str) -> str:
    """Build the app and migrate a new database beside the configured one, which is never touched."""
    url = data.sibling(server_url, f"{data.name_of(server_url)}_e2e")
    data.recreate(url)
    prepare(root, Manifest.read(root), url)
    return url


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int:
    checks = sum(path.read_bytes().count(b"def test_") for path in config.rootpath.glob("test_*.py"))
    lanes = min(checks // CHECKS_A_LANE, os.cpu_count() or 1, MAX_LANES)
    return lanes if lanes > 1 and not (config.option.keyword or config.option.usepdb) else 0


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config, root = session.config, session.config.rootpath.parent
    if hasattr(config, "workerinput") or config.option.collectonly:
        return
    try:
        if server := os.environ.get("DATABASE_URL"):
            template = os.environ[TEMPLATE] = template_database(root, server)
            config.add_cleanup(lambda: data.drop(template))
        elif (manifest := Manifest.read(root)).migrate:
            pytest.exit("Set DATABASE_URL to a Postgres server. The checks make databases of their own there.", 1)
        else:
            run_step("build", manifest.build, root)
    except psycopg.Error as error:
        pytest.exit(f"The checks cannot make a database at DATABASE_URL. Is Postgres running?\n{error}", 1)
    except (ManifestError, StepFailed) as error:
        pytest.exit(str(error), 1)


@pytest.fixture(scope="session")
def lane(pytestconfig: pytest.Config) -> Iterator[Lane]:
    root, template = pytestconfig.rootpath.parent, os.environ.get(TEMPLATE, "")
    number = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    with closing((Lane if template else LaneWithoutDatabase)(root, Manifest.read(root), template, number)) as running:
        yield running
