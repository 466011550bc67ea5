import json
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def pytest_ignore_collect(config):
    """The app's own pytest passes these checks by: they need the packages and the settings of this folder."""
    return config.rootpath != HERE or None


def pytest_collection_modifyitems(config, items):
    if config.rootpath == HERE:
        known = json.loads((HERE / "known-failures.json").read_bytes())
        for item in items:
            if reason := known.get(re.sub(r"\[chromium\]|(?<=\[)chromium-", "", item.nodeid)):
                item.add_marker(pytest.mark.xfail(reason=reason))
