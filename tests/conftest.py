import pytest

from farm.containers import engine, images
from tests.support.cli import Farm
from tests.support.model import Model


def pytest_collection_modifyitems(items):
    for item in items:
        if "built_images" in item.fixturenames:
            item.add_marker(pytest.mark.docker)


@pytest.fixture(scope="session")
def built_images():
    """Without an engine this raises, so the tests that need one fail and are not skipped."""
    with engine.client() as api:
        images.ensure(api, print)


@pytest.fixture
def model():
    scripted = Model()
    yield scripted
    scripted.close()


@pytest.fixture
def farm(tmp_path, model, built_images):
    command = Farm(tmp_path, model)
    yield command
    command.clean_up(containers=True)


@pytest.fixture
def dry_farm(tmp_path, model):
    """For commands that start no container."""
    command = Farm(tmp_path, model)
    yield command
    command.clean_up(containers=False)
