import os
from contextlib import ExitStack

import pytest

from tests.support.gateway import serving


@pytest.fixture(autouse=True)
def own_home_and_no_proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(tmp_path))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def serve(model):
    with ExitStack() as stack:
        yield lambda url=model.url, **settings: stack.enter_context(serving(url, **settings))
