"""The `lane` fixture for running checks on this machine, against the working tree."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from . import data
from .lane import Lane, prepare
from .manifest import Manifest


def template_database(root: Path, server_url: str) -> str:
    """Build the app and migrate a new database beside the configured one, which is never touched."""
    url = data.sibling(server_url, f"{data.name_of(server_url)}_e2e")
    data.recreate(url)
    prepare(root, Manifest.read(root), url)
    return url


@pytest.fixture(scope="session")
def lane() -> Iterator[Lane]:
    root = next(folder for folder in Path(__file__).parents if (folder / "farm.toml").exists())
    if "DATABASE_URL" not in os.environ:
        pytest.exit("Set DATABASE_URL to a Postgres server. The checks make databases of their own there.", 1)
    template = template_database(root, os.environ["DATABASE_URL"])
    with closing(Lane(root, Manifest.read(root), template, 0)) as running:
        yield running
    data.drop(template)
