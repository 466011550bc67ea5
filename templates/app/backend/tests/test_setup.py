from alembic import command
from fastapi.testclient import TestClient
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.migrate import config
from app.models import Base
from app.seed import seed


def test_health(client: TestClient) -> None:
    assert client.get("/api/health").json() == {"status": "ok"}


def test_frontend_does_not_hide_404s(client: TestClient) -> None:
    assert client.get("/api/no/such/route").status_code == 404
    assert client.get("/assets/missing.js").status_code == 404


def test_migrations_match_models() -> None:
    command.check(config)


def test_seed_is_idempotent(db: Session) -> None:
    def count_after_seed() -> dict[str, int | None]:
        seed(db)
        db.commit()
        tables = Base.metadata.tables.items()
        return {name: db.scalar(select(func.count()).select_from(table)) for name, table in tables}

    assert count_after_seed() == count_after_seed()
