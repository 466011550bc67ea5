"""What is not the same here as where a run last ran."""

from contextlib import suppress

import farm
from farm.containers import engine, images, tools
from farm.errors import FarmError
from farm.runs.run import Run
from farm.text import one_line


def differences(run: Run) -> dict[str, dict[str, str | None]]:
    """Each version that differs. `here` is None where only an engine or an image that is missing could tell."""
    carried = run.settings.sandbox.images
    here = {"farm": farm.__version__, "images": carried or images.digest()}
    with suppress(FarmError), engine.client() as api:
        here |= engine.describe(api) | tools.versions(api, carried)
    # Carried images are the recorded ones under another name, and an engine's version changes nothing in a container.
    ignored = {"docker", "images"} if carried else {"docker"}
    recorded = {key: value for key, value in run.state.versions.items() if key not in ignored}
    return {
        key: {"recorded": value, "here": here.get(key)} for key, value in recorded.items() if here.get(key) != value
    }


def as_lines(found: dict[str, dict[str, str | None]]) -> list[str]:
    lines = [
        f"Differs: {key} was {pair['recorded']}, and is {pair['here']} here."
        for key, pair in found.items()
        if pair["here"]
    ]
    if unknown := [key for key, pair in found.items() if not pair["here"]]:
        lines.append(f"Not compared, for want of an engine or of built images: {', '.join(unknown)}.")
    return [one_line(line, 200) for line in lines[:20]]
