"""The evaluator's checks as a suite that runs with plain pytest."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.assets import ROOT, SANDBOX_CODE, File, Files, read_folder
from farm.handoff.delivery import Delivery
from farm.handoff.record import Record
from farm.runs.results import Verdict

TEMPLATE = ROOT / "templates" / "e2e"
REASONS = {
    "failed": "it failed when the app was judged: see docs/hand-off.md",
    "flaky": "it passed only at times when the app was judged",
    "invalid": "the check is faulty, and did not count when the app was judged",
}


@dataclass(frozen=True)
class Suite:
    folder: str = ""
    checks: list[str] = field(default_factory=list)
    support: Files = field(default_factory=dict)  # gives way to edits by hand
    judged: Files = field(default_factory=dict)  # the run began on any edits by hand, so these have them
    removed: list[str] = field(default_factory=list)


def numbered(pattern: str, separator: str) -> Iterator[str]:
    yield pattern.format("")
    yield from (pattern.format(f"{separator}{number}") for number in itertools.count(2))


def known_failures(verdict: Verdict | None) -> dict[str, str]:
    """Checks that did not pass and did not stop a pass. Those that stopped it stay red."""
    if not verdict:
        return {}
    stopping = [f.checks for f in verdict.findings if f.criterion.must and f.status == "failed"]
    stopping += [d.checks for d in verdict.defects if d.severity == "blocking" and d.status == "open"]
    red = set(itertools.chain(*stopping))
    return {c.name: REASONS[c.status] for c in verdict.checks if c.status in REASONS and c.name not in red}


def suite_of(delivery: Delivery) -> Suite:
    files, earlier, verdict = delivery.files, delivery.earlier, delivery.checked
    checks = delivery.run.checks(verdict) if delivery.run.settings.checks else {}
    if verdict:  # a file in which no check could run would stop pytest as it collects
        sound = {check.name.partition("::")[0] for check in verdict.checks if check.status != "invalid"}
        checks = {name: file for name, file in checks.items() if name in (*sound, *earlier.checks, "helpers.py")}
    if not any(name.startswith("test_") for name in checks) or (earlier.suite and not verdict):
        is_there = f"{earlier.suite}/run" in files
        return Suite(earlier.suite, earlier.checks) if is_there else Suite()
    if not delivery.run.checks(None):  # like an eval, it did not begin on the earlier suite, so that stays as it is
        earlier = Record()
    taken = {path.partition("/")[0] for path in files}
    folder = earlier.suite or next(name for name in numbered("e2e{}", "-") if name not in taken)

    def place(name: str) -> str:
        """Never that of a file which someone has added."""
        if name in earlier.checks or name == "helpers.py":
            return name
        others = checks.keys() - {name}
        names = numbered(name.removesuffix(".py") + "{}.py", "_")
        return next(free for free in names if f"{folder}/{free}" not in files and free not in others)

    places = {name: place(name) for name in checks}
    known = {}
    for check, reason in known_failures(verdict).items():
        name, _, function = check.partition("::")
        if name in places:
            known[f"{places[name]}::{function}"] = reason
    judged = {f"{folder}/{places[name]}": File(file.content) for name, file in checks.items()}
    judged[f"{folder}/known-failures.json"] = File(json.dumps(known, indent=1).encode() + b"\n")
    support = read_folder(TEMPLATE, f"{folder}/") | read_folder(SANDBOX_CODE / "harness", f"{folder}/harness/")
    support[f"{folder}/run"] = File(support[f"{folder}/run"].content, "100755")  # an installer may have dropped that
    removed = [f"{folder}/{name}" for name in earlier.checks if name not in checks]
    return Suite(folder, sorted(places.values()), support, judged, removed)
