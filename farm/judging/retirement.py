"""Takes the checks of retired criteria out of a suite."""

import ast
from contextlib import suppress

from farm.assets import File, Files
from farm.judging.verdict import subject_of


def without_checks(files: Files, ids: set[str]) -> Files:
    return {name: File(remove(file.content, ids)) for name, file in files.items()} if ids else files


def remove(source: bytes, ids: set[str]) -> bytes:
    lines = source.splitlines(keepends=True)
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):  # the runner reports a file that is broken
        for node in reversed(ast.parse(source).body):
            if isinstance(node, ast.FunctionDef) and subject_of(f"::{node.name}") in ids:
                del lines[min([node.lineno, *(mark.lineno for mark in node.decorator_list)]) - 1 : node.end_lineno]
    return b"".join(lines)
