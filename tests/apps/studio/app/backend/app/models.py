from sqlalchemy import ForeignKey, MetaData
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
    # Migrations can only alter constraints whose names they know.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )


COLUMNS, ROWS = 20, 12


class Level(Base):
    __tablename__ = "levels"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    tempo: Mapped[int] = mapped_column(default=120)
    tiles: Mapped[str] = mapped_column(default="." * COLUMNS * ROWS)  # a character each, by rows
    clips: Mapped[list["Clip"]] = relationship(cascade="all, delete-orphan", order_by="Clip.id")
    recordings: Mapped[list["Recording"]] = relationship(
        cascade="all, delete-orphan", order_by="Recording.id"
    )


class Clip(Base):
    __tablename__ = "clips"

    id: Mapped[int] = mapped_column(primary_key=True)
    level_id: Mapped[int] = mapped_column(ForeignKey("levels.id"), index=True)
    note: Mapped[str]
    beat: Mapped[int]


class Recording(Base):
    __tablename__ = "recordings"

    id: Mapped[int] = mapped_column(primary_key=True)
    level_id: Mapped[int] = mapped_column(ForeignKey("levels.id"), index=True)
    seconds: Mapped[float]
    audio: Mapped[bytes] = mapped_column(deferred=True)
