from contextlib import ExitStack

import pytest

from tests.support.cli import Farm
from tests.support.model import Model


@pytest.fixture(scope="module")
def new_farm(tmp_path_factory, built_images):
    """Makes a command and its model for a run that several tests look at."""

    def make(model=None, home=None):
        model = model or Model()
        stack.callback(model.close)
        farm = Farm(tmp_path_factory.mktemp("farm"), model)
        farm.home = home or farm.home
        farm.environment["FARM_HOME"] = str(farm.home)
        stack.callback(farm.clean_up, containers=True)
        return farm, model

    with ExitStack() as stack:
        yield make
