"""What is built and judged as one: a sprint, a feature, or the whole app."""

from dataclasses import dataclass

from farm.runs.results import Slice, Slices
from farm.settings.model import Settings


@dataclass(frozen=True)
class Part:
    slice: Slice | None = None
    kind: str = ""
    number: int = 1
    count: int = 1
    is_judged: bool = True

    @property
    def is_last(self) -> bool:
        return self.number == self.count

    @property
    def title(self) -> str:
        return f"{self.kind.title()} {self.number} of {self.count} ({self.slice.title})" if self.slice else ""

    def step(self, name: str) -> str:
        return f"{self.kind}{self.number}-{name}" if self.slice else name


def parts_of(listed: Slices, settings: Settings) -> list[Part]:
    count = len(listed.slices)
    return [
        Part(entry, settings.slices, number, count, is_judged=settings.evaluation == "slice" or number == count)
        for number, entry in enumerate(listed.slices, 1)
    ]
