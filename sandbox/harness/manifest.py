"""How an app installs, builds and starts, as its farm.toml says."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path


class ManifestError(Exception):
    pass


@dataclass(frozen=True)
class Manifest:
    start: str
    install: str = ""
    build: str = ""
    migrate: str = ""
    test: str = ""
    health: str = "/"
    dev: dict[str, str] = field(default_factory=dict)
    dev_port: int = 0

    @classmethod
    def read(cls, root: Path) -> "Manifest":
        try:
            table = tomllib.loads((root / "farm.toml").read_text("utf-8-sig")).get("app")
        except (OSError, ValueError) as error:
            raise ManifestError(f"farm.toml cannot be read: {error}") from error
        if not isinstance(table, dict) or "start" not in table:
            raise ManifestError("farm.toml needs an [app] table with a `start` command that listens on $PORT.")
        blank, known = cls(""), [entry.name for entry in fields(cls)]
        for key, value in table.items():
            if key not in known:
                raise ManifestError(f"farm.toml: [app] has no key `{key}`. It has {', '.join(known)}.")
            if not isinstance(value, kind := type(getattr(blank, key))):
                raise ManifestError(f"farm.toml: `{key}` must be of type {kind.__name__}.")
        return cls(**table)
