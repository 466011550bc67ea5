"""Reads the checks' source: what it may not contain, and a digest that changes whenever a check could."""

import ast
import hashlib
from pathlib import Path

HELPERS = "helpers.py"
# Enough to make and read test data, and nothing that reaches the app behind the fixtures' back.
IMPORTS = frozenset(
    "__future__ array base64 collections contextlib csv dataclasses datetime decimal fractions functools hashlib "
    "helpers html io itertools json math operator pathlib PIL playwright pytest random re statistics string struct "
    "tempfile textwrap time typing urllib.parse uuid wave xml zipfile zoneinfo".split()
)
BUILTINS = frozenset({"eval", "exec", "compile", "__import__", "setattr", "getattr", "globals", "vars", "monkeypatch"})
INTERNALS = frozenset({"backend", "contexts", "errors", "expected", "contacted", "samples", "drain_problems"})


def objection(node: ast.AST) -> str | None:
    match node:
        case ast.Import() | ast.ImportFrom():
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            if barred := [name for name in modules if name not in IMPORTS and name.split(".")[0] not in IMPORTS]:
                return f"a check may not import {barred[0]}"
        case ast.Name(id=name) | ast.arg(arg=name) if name in BUILTINS or name in ("lane", "pytest_plugins"):
            return f"a check may not use {name}" if name != "lane" or isinstance(node, ast.arg) else None
        case ast.Attribute(attr=name, value=owner):
            if name.startswith("_") or (name in INTERNALS and isinstance(owner, ast.Name) and owner.id == "app"):
                return f"a check may not use .{name}"
            if name in ("skip", "skipif", "xfail", "importorskip") and "pytest" in ast.unparse(owner):
                return "a check may not skip itself or expect to fail"
    return None


class Source:
    def __init__(self, path: Path) -> None:
        self.text = path.read_text(errors="replace") if path.exists() else ""
        self.checks: dict[str, str] = {}
        self.shared = self.problem = ""
        try:
            module = ast.parse(self.text)
        except (SyntaxError, ValueError) as error:
            self.problem = f"{path.name}: {error}"
            return
        for node in module.body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                self.checks[node.name] = ast.unparse(node)
            else:
                self.shared += ast.unparse(node)
        for part in ast.walk(module):
            if found := objection(part):
                self.problem = f"{path.name}:{getattr(part, 'lineno', 0)}: {found}"
                break


class Suite:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.helpers = Source(folder / HELPERS)
        self.files = {path.name: Source(path) for path in sorted(folder.glob("test_*.py"))}

    def texts(self) -> dict[str, str]:
        return {str(self.folder / name): file.text for name, file in {**self.files, HELPERS: self.helpers}.items()}

    def digest(self, name: str) -> str:
        file_name, _, check = name.partition("::")
        file = self.files[file_name]
        parts = (name, self.helpers.shared, file.shared, file.checks.get(check.partition("[")[0], file.text))
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]
