"""What changed between two versions of an app, in as few tokens as will tell the evaluator where to probe."""

import re

from farm.runs.objects import GENERATED, Objects

MAX_DIFF = 20_000
ONLY_NAMED = (*GENERATED, "*.test.*", "*.spec.*", "tests/*", "*/tests/*")
HEADERS = re.compile(r"^diff --git .*\n(?:.*\n)*?(?=\+\+\+ |diff --git |\Z)", re.MULTILINE)


def changes(objects: Objects, old: str, new: str) -> str:
    summary = objects.diff(old, new, "--stat=200,160,80", "--stat-graph-width=6", "--compact-summary")
    paths = [f":(exclude){pattern}" for pattern in ONLY_NAMED]
    diff = HEADERS.sub("", objects.diff(old, new, "--unified=2", "--no-prefix", "--diff-filter=d", paths=paths))
    return summary + diff[:MAX_DIFF] + "\n[the rest is left out]" * (len(diff) > MAX_DIFF)
