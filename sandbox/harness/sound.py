"""What a page sent to its speakers."""

from dataclasses import dataclass, field
from pathlib import Path

TAP = Path(__file__).with_name("sound.js")
AUDIBLE_LEVEL = 0.002  # RMS, about -54 dB


@dataclass
class Sound:
    samples: list[tuple[float, float]] = field(default_factory=list, repr=False)  # level and pitch, every 40 ms

    @property
    def level(self) -> float:
        return max((level for level, _ in self.samples), default=0.0)

    @property
    def audible(self) -> bool:
        return self.level >= AUDIBLE_LEVEL

    @property
    def pitch(self) -> float:
        """In hertz, at the loudest moment."""
        return max(self.samples)[1] if self.audible else 0.0

    @property
    def pitches(self) -> list[float]:
        """Each pitch in the order heard; a change of under half a semitone is no new pitch."""
        heard: list[float] = []
        floor = max(AUDIBLE_LEVEL, self.level / 10)
        for level, pitch in self.samples:
            if pitch and level >= floor and not (heard and abs(pitch - heard[-1]) < 0.03 * pitch):
                heard.append(round(pitch, 1))
        return heard

    def __repr__(self) -> str:
        return f"Sound(level={self.level:.3f}, pitches={self.pitches[:12]})"
