from app.db import Db
from app.models import Note
from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

router = APIRouter()


class NewNote(BaseModel):
    title: str


@router.get("/notes")
def list_notes(db: Db) -> list[str]:
    return list(db.scalars(select(Note.title).order_by(Note.id)))


@router.post("/notes")
def add_note(note: NewNote, db: Db) -> None:
    db.add(Note(title=note.title))
