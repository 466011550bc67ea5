from collections.abc import Sequence
from itertools import count
from typing import Annotated

from app.db import Db
from app.lookup import Id, find
from app.models import Clip, Level, Recording
from app.schemas import LevelChange, LevelFile, LevelOut, NewLevel
from fastapi import APIRouter, HTTPException, Query, UploadFile
from pydantic import ValidationError
from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

router = APIRouter(prefix="/levels")
MAX_FILE_BYTES = 100_000
LIBRARY = (
    select(Level)
    .options(selectinload(Level.clips), selectinload(Level.recordings))
    .order_by(Level.id)
)


def named(db: Session, name: str) -> Level | None:
    return db.scalar(select(Level).where(func.lower(Level.name) == func.lower(name)))


def require_free(db: Session, name: str, owner: Level | None = None) -> None:
    if named(db, name) not in (None, owner):
        raise HTTPException(409, f"There is already a level called “{name}”.")


def free_name(db: Session, name: str) -> str:
    numbered = (f"{name[:35].rstrip()} {number}" for number in count(2))
    return next(other for other in numbered if not named(db, other)) if named(db, name) else name


def store(db: Session, level: Level) -> Level:
    db.add(level)
    db.flush()
    return level


@router.get("", response_model=list[LevelOut])
def list_levels(db: Db) -> Sequence[Level]:
    return db.scalars(LIBRARY).all()


@router.post("", response_model=LevelOut, status_code=201)
def create_level(new: NewLevel, db: Db) -> Level:
    require_free(db, new.name)
    return store(db, Level(name=new.name))


@router.get("/search", response_model=list[LevelOut])
def search_levels(q: Annotated[str, Query(pattern=r"^[^\x00]*$")], db: Db) -> Sequence[Level]:
    return db.scalars(LIBRARY.where(Level.name.icontains(q, autoescape=True))).all()


@router.get("/{id}", response_model=LevelOut)
def read_level(id: Id, db: Db) -> Level:
    return find(db, Level, id)


@router.patch("/{id}", response_model=LevelOut)
def change_level(id: Id, change: LevelChange, db: Db) -> Level:
    level = find(db, Level, id)
    if change.name:
        require_free(db, change.name, level)
    if change.tiles:
        db.refresh(level, with_for_update=True)
        cells = zip(level.tiles, change.tiles, strict=True)
        change.tiles = "".join(old if new == "?" else new for old, new in cells)
    for field, value in change.model_dump(exclude_none=True).items():
        setattr(level, field, value)
    return level


@router.delete("/{id}", status_code=204)
def delete_level(id: Id, db: Db) -> None:
    db.delete(find(db, Level, id))


@router.post("/{id}/copy", response_model=LevelOut, status_code=201)
def copy_level(id: Id, db: Db) -> Level:
    level = find(db, Level, id)
    copy = Level(name=free_name(db, level.name), tempo=level.tempo, tiles=level.tiles)
    copy.clips = [Clip(note=clip.note, beat=clip.beat) for clip in level.clips]
    copy.recordings = [Recording(seconds=r.seconds, audio=r.audio) for r in level.recordings]
    return store(db, copy)


@router.get("/{id}/export", response_model=LevelFile)
def export_level(id: Id, db: Db) -> Level:
    return find(db, Level, id)


@router.post("/import", response_model=LevelOut, status_code=201)
def import_level(file: UploadFile, db: Db) -> Level:
    try:
        saved = LevelFile.model_validate_json(file.file.read(MAX_FILE_BYTES))
    except ValidationError as error:
        raise HTTPException(422, "That is not a Tilebench level file.") from error
    level = Level(name=free_name(db, saved.name), tempo=saved.tempo, tiles=saved.tiles)
    level.clips = [Clip(note=note, beat=beat) for note, beat in saved.places()]
    return store(db, level)
