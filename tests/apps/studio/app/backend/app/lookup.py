from typing import Annotated, TypeVar

from app.models import Base
from fastapi import HTTPException, Path
from sqlalchemy.orm import Session

Row = TypeVar("Row", bound=Base)
Id = Annotated[int, Path(ge=0, lt=2**31)]


def find(db: Session, model: type[Row], id: int) -> Row:
    if row := db.get(model, id):
        return row
    raise HTTPException(404, f"This {model.__name__.lower()} does not exist.")
