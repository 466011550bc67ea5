"""What stands behind one criterion or defect in one round."""

import ast
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from farm.runs.results import Criterion, Finding, Verdict
from farm.runs.state import State
from farm.ui.attachments import Attachment, evidence_file
from sandbox.protocol import CheckResult

LOG_TAIL = 8000
MAX_SOURCE = 1 << 20


@dataclass(frozen=True)
class Exhibit:
    check: CheckResult
    source: str
    log: str
    picture: Attachment | None
    trace: Attachment | None


@lru_cache(maxsize=32)
def functions(source: bytes) -> dict[str, str]:
    lines = source.decode(errors="replace").split("\n")
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    starts = {node: min([node.lineno, *(mark.lineno for mark in node.decorator_list)]) for node in nodes}
    return {node.name: "\n".join(lines[start - 1 : node.end_lineno]) for node, start in starts.items()}


def exhibit(folder: Path, step: str, check: CheckResult) -> Exhibit:
    def kept(suffix: str) -> Attachment | None:
        return evidence_file(folder, step, next((name for name in check.evidence if name.endswith(suffix)), ""))

    name = check.name.partition("[")[0].split("::")
    source, log = evidence_file(folder, step, "checks", name[0]), kept(".log")
    return Exhibit(
        check,
        functions(source.read()[:MAX_SOURCE]).get(name[-1], "") if source else "",
        log.read()[-LOG_TAIL:].decode(errors="replace") if log else "",
        kept(".jpg"),
        kept(".zip"),
    )


def exhibits(folder: Path, verdict: Verdict, names: list[str]) -> list[Exhibit]:
    return [exhibit(folder, verdict.step, check) for check in verdict.checks if check.name in names]


def grid(state: State) -> list[tuple[Criterion, dict[str, Finding]]]:
    """Each criterion that stands or was ever judged, with its findings by round."""
    rows: dict[str, tuple[Criterion, dict[str, Finding]]] = {c.id: (c, {}) for c in state.criteria}
    for verdict in state.verdicts:
        for finding in verdict.findings:
            rows.setdefault(finding.criterion.id, (finding.criterion, {}))[1][verdict.step] = finding
    return list(rows.values())
