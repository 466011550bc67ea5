"""What a delivered repository says of itself, so that a later run can carry on from it."""

import hashlib
from typing import Annotated

from pydantic import Field

from farm.assets import File, Files
from farm.errors import BadInput
from farm.runs.results import Criterion
from farm.settings.model import Frozen

RECORD = "docs/hand-off.json"


def digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12]


class Record(Frozen):
    criteria: list[Criterion] = []
    suite: Annotated[str, Field(pattern=r"^(e2e(-\d+)?)?$")] = ""  # the folder of the end-to-end checks
    checks: list[Annotated[str, Field(pattern=r"^(test_[\w.-]*|helpers)\.py$")]] = []  # the evaluator's files there
    written: dict[str, str] = {}  # digests by path, which tell whether someone has edited a file since

    @classmethod
    def read(cls, files: Files) -> "Record":
        try:
            return cls.model_validate_json(files[RECORD].content) if RECORD in files else cls()
        except ValueError as error:
            hint = "Mend it, or delete it to go on without the earlier criteria."
            raise BadInput(f"The repository's {RECORD} is damaged: {str(error)[:300]}", hint) from error

    def as_file(self) -> File:
        return File(self.model_dump_json(indent=1).encode() + b"\n")

    def unedited(self, files: Files, new: Files) -> Files:
        """Those of the `new` files that would overwrite nobody's work."""
        return {p: f for p, f in new.items() if p not in files or digest(files[p].content) == self.written.get(p)}
