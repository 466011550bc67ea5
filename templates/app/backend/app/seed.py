from sqlalchemy.orm import Session


def seed(db: Session) -> None:
    """Add starting data. Runs at every migrate, so it must be idempotent."""
