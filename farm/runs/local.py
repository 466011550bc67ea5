"""local.json: what a run may do on this machine. It can change at a resume, and never travels with the run."""

from pathlib import Path
from typing import Any

from farm.errors import FarmError
from farm.runs.lines import write_whole
from farm.settings.model import LOCAL, Frozen, Settings

FILE = "local.json"


class Local(Frozen):
    settings: dict[str, Any] = {}
    out: str | None = None
    repository: str | None = None  # where the work of `--from` arrives

    @classmethod
    def of(cls, settings: Settings, out: str | None = None, repository: str | None = None) -> "Local":
        return cls(settings=settings.model_dump(mode="json", include=set(LOCAL)), out=out, repository=repository)

    @classmethod
    def read(cls, folder: Path) -> "Local":
        try:
            return cls.model_validate_json((folder / FILE).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValueError as error:
            raise FarmError(f"{folder / FILE} is damaged.", "Delete it, and the defaults apply.") from error

    def write(self, folder: Path) -> None:
        write_whole(folder / FILE, self.model_dump_json(indent=1).encode())

    def apply(self, frozen: Settings) -> Settings:
        """Whatever run.json says about these settings is ignored, since it may come from a stranger."""
        return Settings.model_validate(frozen.model_dump(exclude=set(LOCAL)) | self.settings)
