import os
from collections.abc import Iterator

import pytest
from alembic import command
from fastapi.testclient import TestClient
from sqlalchemy import create_engine, inspect, make_url, text
from sqlalchemy.orm import Session

# Before the app is imported, so that it can reach neither real data nor the model.
configured = make_url(os.environ["DATABASE_URL"])
test_url = configured.set(database=f"{configured.database}_test")
os.environ["DATABASE_URL"] = test_url.render_as_string(hide_password=False)
os.environ.pop("ANTHROPIC_API_KEY", None)
os.environ.pop("ANTHROPIC_AUTH_TOKEN", None)

from app.db import SessionLocal, engine
from app.main import app
from app.migrate import config


@pytest.fixture(scope="session")
def database() -> None:
    server = create_engine(engine.url.set(database="postgres"), isolation_level="AUTOCOMMIT")
    with server.connect() as connection:
        connection.execute(text(f'drop database if exists "{test_url.database}" with (force)'))
        connection.execute(text(f'create database "{test_url.database}"'))
    server.dispose()
    command.upgrade(config, "head")


@pytest.fixture(autouse=True)
def empty_tables(database: None) -> None:
    if tables := ", ".join(
        f'"{t}"' for t in inspect(engine).get_table_names() if t != "alembic_version"
    ):
        with engine.begin() as connection:
            connection.execute(text(f"truncate {tables} restart identity cascade"))


@pytest.fixture
def db() -> Iterator[Session]:
    with SessionLocal() as session:
        yield session


@pytest.fixture
def client() -> Iterator[TestClient]:
    with TestClient(app) as client:
        yield client
