from typing import Annotated, Literal

from app.models import COLUMNS, ROWS
from pydantic import AfterValidator, BaseModel, Field
from pydantic_core import PydanticCustomError

BEATS = 16


def tidy_name(text: str) -> str:
    name = " ".join(text.split())
    if not 1 <= len(name) <= 40:
        raise PydanticCustomError("name", "use 1 to 40 characters")
    if "\0" in name:
        raise PydanticCustomError("name", "use printable characters")
    return name


Name = Annotated[str, AfterValidator(tidy_name)]
Tempo = Annotated[int, Field(ge=40, le=240)]
Tiles = Annotated[str, Field(pattern=rf"^[.#~,o]{{{COLUMNS * ROWS}}}$")]
Strokes = Annotated[str, Field(pattern=rf"^[.#~,o?]{{{COLUMNS * ROWS}}}$")]  # ? leaves a cell
Beat = Annotated[int, Field(ge=0, lt=BEATS)]
Note = Literal["C4", "D4", "E4", "F4", "G4", "A4", "B4", "C5"]


class NewLevel(BaseModel):
    name: Name


class LevelChange(BaseModel):
    name: Name | None = None
    tempo: Tempo | None = None
    tiles: Strokes | None = None


class ClipIn(BaseModel):
    note: Note
    beat: Beat


class ClipOut(ClipIn):
    id: int


class RecordingOut(BaseModel):
    id: int
    seconds: float


class LevelOut(BaseModel):
    id: int
    name: str
    tempo: int
    tiles: str
    clips: list[ClipOut]
    recordings: list[RecordingOut]


class LevelFile(BaseModel):
    name: Name
    tempo: Tempo
    tiles: Tiles
    clips: list[ClipIn] = Field(default=[], max_length=BEATS * 8)

    def places(self) -> list[tuple[Note, int]]:
        """The note and beat of each clip, without repeats."""
        return list(dict.fromkeys((clip.note, clip.beat) for clip in self.clips))
