from pathlib import Path

from alembic import command
from alembic.config import Config

from app.db import SessionLocal
from app.seed import seed

config = Config(toml_file=Path(__file__).parents[1] / "pyproject.toml")

if __name__ == "__main__":
    command.upgrade(config, "head")
    with SessionLocal() as db:
        seed(db)
        db.commit()
