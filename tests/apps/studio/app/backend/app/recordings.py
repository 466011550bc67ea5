from typing import Annotated

from app.db import Db
from app.lookup import Id, find
from app.models import Level, Recording
from app.schemas import RecordingOut
from fastapi import APIRouter, Form, HTTPException, Response, UploadFile

router = APIRouter()
MAX_AUDIO_BYTES = 10 << 20


@router.post("/levels/{id}/recordings", response_model=RecordingOut, status_code=201)
def add_recording(
    id: Id, file: UploadFile, seconds: Annotated[float, Form(gt=0, le=3600)], db: Db
) -> Recording:
    audio = file.file.read(MAX_AUDIO_BYTES + 1)
    if len(audio) > MAX_AUDIO_BYTES:
        raise HTTPException(413, "A recording can be 10 MB at most.")
    if not audio:
        raise HTTPException(422, "That was too short to keep. Record a little longer.")
    recording = Recording(level_id=find(db, Level, id).id, seconds=seconds, audio=audio)
    db.add(recording)
    db.flush()
    return recording


@router.get("/recordings/{id}/audio")
def read_audio(id: Id, db: Db) -> Response:
    recording = find(db, Recording, id)
    return Response(recording.audio, media_type="audio/webm")


@router.delete("/recordings/{id}", status_code=204)
def delete_recording(id: Id, db: Db) -> None:
    db.delete(find(db, Recording, id))
