from app.db import Db
from app.lookup import Id, find
from app.models import Clip, Level
from app.schemas import ClipIn, ClipOut
from fastapi import APIRouter, HTTPException

router = APIRouter()


def require_vacant(level: Level, place: ClipIn, mover: Clip | None = None) -> None:
    if any((c.note, c.beat) == (place.note, place.beat) for c in level.clips if c is not mover):
        raise HTTPException(409, f"Beat {place.beat + 1} already has a {place.note}.")


@router.post("/levels/{id}/clips", response_model=ClipOut, status_code=201)
def add_clip(id: Id, place: ClipIn, db: Db) -> Clip:
    level = find(db, Level, id)
    require_vacant(level, place)
    level.clips.append(clip := Clip(note=place.note, beat=place.beat))
    db.flush()
    return clip


@router.put("/clips/{id}", response_model=ClipOut)
def move_clip(id: Id, place: ClipIn, db: Db) -> Clip:
    clip = find(db, Clip, id)
    require_vacant(find(db, Level, clip.level_id), place, clip)
    clip.note, clip.beat = place.note, place.beat
    return clip


@router.delete("/clips/{id}", status_code=204)
def delete_clip(id: Id, db: Db) -> None:
    db.delete(find(db, Clip, id))
